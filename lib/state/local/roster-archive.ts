// Nothing says that a statement will never run again, and only its roster can tell lost groups from empty ones. So an
// idle roster is not forgotten: it moves into the ledger, and back when it is wanted. One that is in neither is gone.
//
// There is no lock. A sweep sets the file aside, reads it, records it and deletes it. A writer signs, and then puts back
// a file that is aside. So the sweep sees the signature, or fails to delete, or the writer finds its file deleted.
import { existsSync, renameSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../system.js';
import { decodeState, encodeState } from '../codec.js';
import { type Note, StoreError, stateGone } from '../store.js';
import { type StateDirectory, unlessMissing } from './directory.js';
import { addRecord, findRecord } from './ledger.js';
import { newRosterFile, RosterFile } from './roster-file.js';

/** A larger context wastes little in a file of its own, and would slow every search of the ledger. */
const MAX_CONTEXT_BYTES = 4096;

type Summary = [
  flags: number,
  highestId: number,
  highestStoredId: number,
  readCount: number,
  highestLostId: number,
  context: string,
];

/**
 * Does nothing to a roster in which a writer is present. `isIdle` must not hold for a file that was written lately,
 * because other processes may still be restoring that one from its previous record.
 */
export function archiveRoster(directory: StateDirectory, name: string, isIdle: (path: string) => boolean): void {
  const path = join(directory.rosters, name);
  if (!isIdle(path) || !summarize(path, directory)) return;
  const aside = directory.setAside(name);
  try {
    const summary = summarize(aside, directory);
    if (!summary || !isIdle(aside)) return;
    addRecord(directory.ledger, name, encodeState(summary));
    try {
      unlinkSync(aside);
    } catch {
      findRecord(directory.ledger, name)?.strike();
    }
  } finally {
    unlessMissing(() => renameSync(aside, path));
  }
}

/** Opens a roster wherever it is. */
export function openRosterFile(directory: StateDirectory, name: string): RosterFile {
  const path = join(directory.rosters, name);
  const open = (): RosterFile | undefined => {
    try {
      return RosterFile.open(path, directory);
    } catch (error) {
      // It was not there, or was deleted as it was being read.
      if (hasCode(error, 'ENOENT') || error instanceof StoreError) return undefined;
      throw error;
    }
  };
  let roster = open();
  if (!roster) {
    directory.putBack(name);
    if (!existsSync(path)) restore(directory, name, path);
    roster = open();
  }
  if (!roster) throw stateGone();
  return roster;
}

function summarize(path: string, directory: StateDirectory): Summary | undefined {
  const roster = RosterFile.peek(path, directory, MAX_CONTEXT_BYTES);
  if (!roster || roster.notes.some(({ status }) => status === 'present')) return undefined;
  const { notes, context } = roster;
  const highest = (of: (note: Note) => number): number => notes.reduce((most, note) => Math.max(most, of(note)), -1);
  const highestId = highest((note) => note.highestId);
  return [
    notes.reduce((flags, note) => (note.highestId === highestId ? flags | note.flags : flags), 0),
    highestId,
    highest((note) => note.highestStoredId),
    notes.reduce((sum, note) => sum + note.readCount, 0),
    highest((note) => (note.status === 'lost' ? note.highestId : -1)),
    Buffer.from(context).toString('base64'),
  ];
}

/** When several processes do this at once, one wins. */
function restore(directory: StateDirectory, name: string, path: string): void {
  const record = findRecord(directory.ledger, name);
  if (!record) return;
  const [flags, highestId, highestStoredId, readCount, highestLostId, context] = decodeState(record.value) as Summary;
  const notes: Note[] = [];
  if (highestId >= 0) notes.push({ status: 'left', flags, highestId, highestStoredId, readCount });
  if (highestLostId >= 0)
    notes.push({ status: 'lost', flags: 0, highestId: highestLostId, highestStoredId: -1, readCount: 0 });
  // Had this process been suspended since it read the record, the roster could have been used and archived again.
  const isCurrent = (): boolean => findRecord(directory.ledger, name)?.value.equals(record.value) ?? false;
  directory.writeOnce(path, newRosterFile(Buffer.from(context, 'base64'), notes), isCurrent);
  // The record will soon be out of date, and must not stand in for the file if that is deleted.
  record.strike();
}
