// A roster is one small file: the context, then a slot for each writer, which only that writer changes. Signing and
// reading are one system call each, a twentieth of the cost of a SQL statement, and they happen on every call.
import { randomBytes } from 'node:crypto';
import { closeSync, constants, existsSync, fstatSync, futimesSync, openSync, readSync, writeSync } from 'node:fs';
import { basename } from 'node:path';
import { type Note, type Roster, stateGone } from '../store.js';
import { damaged, type StateDirectory, unlessMissing } from './directory.js';
import { isRunning, startTime } from './processes.js';

const STATUSES = ['present', 'left', 'lost'] as const;
const MAGIC = 0x52494756;
const HEADER_BYTES = 8;
const SLOT_BYTES = 64;
/** Offsets in a slot. */
const [STATUS, FLAGS, HIGHEST_ID, HIGHEST_STORED_ID, READ_COUNT, IDENTITY] = [0, 1, 8, 16, 24, 32];
const [SLOT_MAGIC, PID, STARTED_AT, TOKEN] = [IDENTITY, 36, 40, 48];

/** Slots are aligned, so none straddles two pages of the file. */
function firstSlotAt(contextBytes: number): number {
  return Math.ceil((HEADER_BYTES + contextBytes) / SLOT_BYTES) * SLOT_BYTES;
}

export function newRosterFile(context: Uint8Array, notes: readonly Note[] = []): Buffer {
  const firstSlot = firstSlotAt(context.length);
  const bytes = Buffer.alloc(firstSlot + notes.length * SLOT_BYTES);
  for (const [index, note] of notes.entries()) writeNote(bytes.subarray(firstSlot + index * SLOT_BYTES), note);
  bytes.writeUInt32LE(MAGIC, 0);
  bytes.writeUInt32LE(context.length, 4);
  bytes.set(context, HEADER_BYTES);
  return bytes;
}

export class RosterFile implements Roster {
  readonly context: Uint8Array;
  private readonly firstSlot: number;
  private readonly slot = Buffer.alloc(SLOT_BYTES);
  private descriptor: number | undefined;
  /** Where this writer's slot is, counted from the first slot, once it has signed. */
  private ownOffset: number | undefined;

  private constructor(
    private readonly path: string,
    private readonly directory: StateDirectory,
  ) {
    this.descriptor = openSync(path, 'r+');
    try {
      const bytes = this.readFrom(0);
      if (bytes.length < HEADER_BYTES || bytes.readUInt32LE(0) !== MAGIC) throw damaged();
      this.firstSlot = firstSlotAt(bytes.readUInt32LE(4));
      if (bytes.length < this.firstSlot) throw damaged();
      this.context = bytes.subarray(HEADER_BYTES, HEADER_BYTES + bytes.readUInt32LE(4));
    } catch (error) {
      closeSync(this.descriptor);
      throw error;
    }
  }

  /** Opening counts as use, so that no sweep takes the file before its first signature. */
  static open(path: string, directory: StateDirectory): RosterFile {
    const roster = new RosterFile(path, directory);
    const descriptor = roster.descriptor as number;
    try {
      futimesSync(descriptor, new Date(), new Date());
      roster.keepFromSweep();
      return roster;
    } catch (error) {
      closeSync(descriptor);
      throw error;
    }
  }

  /** All that a roster holds, unless its context is over the limit. */
  static peek(
    path: string,
    directory: StateDirectory,
    maxContextBytes: number,
  ): { context: Uint8Array; notes: Note[] } | undefined {
    const descriptor = openSync(path, 'r');
    const header = Buffer.alloc(HEADER_BYTES);
    try {
      readSync(descriptor, header);
    } finally {
      closeSync(descriptor);
    }
    if (header.readUInt32LE(4) > maxContextBytes) return undefined;
    const roster = new RosterFile(path, directory);
    try {
      return { context: roster.context, notes: roster.readNotes() };
    } finally {
      closeSync(roster.descriptor as number);
    }
  }

  async sign(note: Note): Promise<void> {
    const wasAway = this.ownOffset === undefined || STATUSES[this.slot[STATUS] as number] !== 'present';
    writeNote(this.slot, note);
    try {
      const { descriptor } = this.inspect();
      if (this.ownOffset === undefined) this.ownOffset = this.addSlot();
      else writeSync(descriptor, this.slot, 0, IDENTITY, this.firstSlot + this.ownOffset);
      if (wasAway) this.keepFromSweep();
    } catch (error) {
      throw this.directory.explain(error);
    }
  }

  async others(): Promise<Note[]> {
    try {
      return this.readNotes();
    } catch (error) {
      throw this.directory.explain(error);
    }
  }

  async close(): Promise<void> {
    const { descriptor, ownOffset } = this;
    if (descriptor === undefined) return;
    this.descriptor = undefined;
    try {
      if (ownOffset !== undefined && STATUSES[this.slot[STATUS] as number] === 'present') {
        writeSync(descriptor, Uint8Array.of(STATUSES.indexOf('lost')), 0, 1, this.firstSlot + ownOffset + STATUS);
      }
    } finally {
      closeSync(descriptor);
    }
  }

  /** A sweep may have read the file just before it was last written. */
  private keepFromSweep(): void {
    if (!existsSync(this.path)) unlessMissing(() => this.directory.putBack(basename(this.path)));
    this.inspect();
  }

  private readNotes(): Note[] {
    const slots = this.readFrom(this.firstSlot);
    if (slots.length % SLOT_BYTES !== 0 || slots.length <= (this.ownOffset ?? -1)) throw damaged();
    const notes: Note[] = [];
    for (let offset = 0; offset < slots.length; offset += SLOT_BYTES) {
      if (slots.readUInt32LE(offset + SLOT_MAGIC) !== MAGIC) throw damaged();
      if (offset !== this.ownOffset) notes.push(this.noteAt(slots, offset));
    }
    return notes;
  }

  private noteAt(slots: Buffer, offset: number): Note {
    const note = parseNote(slots, offset);
    if (note.status !== 'present') return note;
    if (isRunning(slots.readUInt32LE(offset + PID), slots.readDoubleLE(offset + STARTED_AT))) return note;
    // It may have signed off and exited since the slots were read.
    const last = parseNote(this.readFrom(this.firstSlot + offset), 0);
    return last.status === 'present' ? { ...last, status: 'lost' } : last;
  }

  /** Appending is atomic, but does not tell where the bytes went. */
  private addSlot(): number {
    this.slot.writeUInt32LE(process.pid, PID);
    this.slot.writeDoubleLE(startTime(process.pid), STARTED_AT);
    const token = randomBytes(SLOT_BYTES - TOKEN);
    this.slot.set(token, TOKEN);
    const appender = unlessMissing(() => openSync(this.path, constants.O_WRONLY | constants.O_APPEND));
    if (appender === undefined) throw stateGone();
    try {
      // The path leads to this handle's file unless that was deleted.
      this.inspect();
      writeSync(appender, this.slot);
    } finally {
      closeSync(appender);
    }
    const offset = this.readFrom(this.firstSlot).lastIndexOf(token) - TOKEN;
    if (offset % SLOT_BYTES !== 0) throw damaged();
    return offset;
  }

  private inspect(): { descriptor: number; size: number } {
    const { descriptor } = this;
    if (descriptor === undefined) throw stateGone();
    const { nlink, size } = fstatSync(descriptor);
    if (nlink === 0) throw stateGone();
    return { descriptor, size };
  }

  private readFrom(position: number): Buffer {
    const { descriptor, size } = this.inspect();
    if (size < position) throw damaged();
    const bytes = Buffer.allocUnsafe(size - position);
    return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, position));
  }
}

function writeNote(slot: Buffer, note: Note): void {
  slot[STATUS] = STATUSES.indexOf(note.status);
  slot[FLAGS] = note.flags;
  slot.writeDoubleLE(note.highestId, HIGHEST_ID);
  slot.writeDoubleLE(note.highestStoredId, HIGHEST_STORED_ID);
  slot.writeDoubleLE(note.readCount, READ_COUNT);
  slot.writeUInt32LE(MAGIC, SLOT_MAGIC);
}

function parseNote(slots: Buffer, offset: number): Note {
  const status = STATUSES[slots.readUInt8(offset + STATUS)];
  if (!status) throw damaged();
  return {
    status,
    flags: slots.readUInt8(offset + FLAGS),
    highestId: slots.readDoubleLE(offset + HIGHEST_ID),
    highestStoredId: slots.readDoubleLE(offset + HIGHEST_STORED_ID),
    readCount: slots.readDoubleLE(offset + READ_COUNT),
  };
}
