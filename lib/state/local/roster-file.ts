// A roster is one small file: the context, then a slot for each writer, which only that writer changes. Signing and
// reading are one system call each, a twentieth of the cost of a SQL statement, and they happen on every call.
import { randomBytes } from 'node:crypto';
import { appendFileSync, closeSync, fstatSync, openSync, readSync, writeSync } from 'node:fs';
import { type Note, type Roster, stateGone } from '../store.js';
import type { StateDirectory } from './directory.js';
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

function damaged(): Error {
  return new Error('a file in it is damaged');
}

export function newRosterFile(context: Uint8Array): Buffer {
  const bytes = Buffer.alloc(firstSlotAt(context.length));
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

  constructor(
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

  async sign(note: Note): Promise<void> {
    this.slot[STATUS] = STATUSES.indexOf(note.status);
    this.slot[FLAGS] = note.flags;
    this.slot.writeDoubleLE(note.highestId, HIGHEST_ID);
    this.slot.writeDoubleLE(note.highestStoredId, HIGHEST_STORED_ID);
    this.slot.writeDoubleLE(note.readCount, READ_COUNT);
    try {
      const { descriptor } = this.inspect();
      if (this.ownOffset === undefined) this.ownOffset = this.addSlot();
      else writeSync(descriptor, this.slot, 0, IDENTITY, this.firstSlot + this.ownOffset);
    } catch (error) {
      throw this.directory.explain(error);
    }
  }

  async others(): Promise<Note[]> {
    try {
      const slots = this.readFrom(this.firstSlot);
      if (slots.length % SLOT_BYTES !== 0 || slots.length <= (this.ownOffset ?? -1)) throw damaged();
      const notes: Note[] = [];
      for (let offset = 0; offset < slots.length; offset += SLOT_BYTES) {
        if (slots.readUInt32LE(offset + SLOT_MAGIC) !== MAGIC) throw damaged();
        if (offset !== this.ownOffset) notes.push(this.noteAt(slots, offset));
      }
      return notes;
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
    this.slot.writeUInt32LE(MAGIC, SLOT_MAGIC);
    this.slot.writeUInt32LE(process.pid, PID);
    this.slot.writeDoubleLE(startTime(process.pid), STARTED_AT);
    const token = randomBytes(SLOT_BYTES - TOKEN);
    this.slot.set(token, TOKEN);
    appendFileSync(this.path, this.slot, { mode: 0o600 });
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
