// Nothing says that a statement will never run again, and only a record can tell its lost groups from empty ones. So
// each planned aggregate appends one to the file of the hour, and its execution id says where.
//
//   8 bytes of the execution's name, the progress and its checksum, a byte for the hint, a length, and that many bytes
import { closeSync, fstatSync, futimesSync, openSync, readSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { bitAt } from '../../../protocol/ipc/bytes.js';
import { stateGone } from '../store.js';
import { cutShort, damaged, type StateDirectory, unlessMissing } from './directory.js';
import { sweep } from './sweep.js';

/** What one owner of an execution leaves for the next. An id of -1 stands for none. */
export interface Progress {
  /** The highest group id that any call has named. */
  highestId: number;
  /** Ids up to this one have finished or were lost, and may not be named again. */
  droppedUpTo: number;
  /** How many times the ids above `droppedUpTo` have been read. */
  readCount: number;
  /** Tells the lists that hold spilled partials from those that held earlier ones. */
  spillNumber: number;
  isSpilled: boolean;
  /** Set while an owner may have partials in its memory. */
  isInMemory: boolean;
  /** Whether the latest call was the destructor. */
  isDestructed: boolean;
}

/** The length of what {@link addPlanRecord} returns. */
export const PLACE_BYTES = 10;
/** A number in a record has 6 bytes. */
export const MAX_GROUP_ID = 2 ** 47 - 1;

const HOUR_MS = 60 * 60 * 1000;
const NUMBER_BYTES = 6;
/** Offsets in a record. */
const [PROGRESS, HINTED, LENGTH, HEAD_BYTES] = [8, 37, 38, 42];
/** Offsets in its progress. */
const [FLAGS, CHECKSUM] = [24, 25];
const NUMBERS = ['highestId', 'droppedUpTo', 'readCount', 'spillNumber'] as const;
const SWITCHES = ['isSpilled', 'isInMemory', 'isDestructed'] as const;
const UNUSED: Progress = {
  highestId: -1,
  droppedUpTo: -1,
  readCount: 0,
  spillNumber: 0,
  isSpilled: false,
  isInMemory: false,
  isDestructed: false,
};

/** Returns the record's place. `name` is random, in hex. */
export function addPlanRecord(directory: StateDirectory, name: string, attachment: Uint8Array): Buffer {
  const record = Buffer.concat([Buffer.alloc(HEAD_BYTES), attachment]);
  record.write(name, 0, PROGRESS, 'hex');
  record.set(encodeProgress(UNUSED), PROGRESS);
  record.writeUInt32LE(attachment.length, LENGTH);
  const hour = Math.floor(Date.now() / HOUR_MS);
  let descriptor: number | undefined;
  try {
    directory.prepare();
    sweep(directory);
    descriptor = openSync(join(directory.plans, String(hour)), 'a+', 0o600);
    const sizeBefore = fstatSync(descriptor).size;
    if (writeSync(descriptor, record) !== record.length) throw cutShort();
    // Appending is atomic, but does not tell where the bytes went.
    const added = readAt(descriptor, sizeBefore, fstatSync(descriptor).size - sizeBefore);
    const place = Buffer.alloc(PLACE_BYTES);
    place.writeUInt32LE(hour);
    place.writeUIntLE(sizeBefore + added.indexOf(record.subarray(0, PROGRESS)), 4, NUMBER_BYTES);
    return place;
  } catch (error) {
    throw directory.explain(error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** An open record. Only the execution's owner may write its progress. */
export class PlanRecord {
  private readonly descriptor: number;
  private readonly offset: number;
  private readonly head: Buffer;

  /** Throws if the record is gone. Opening counts as use, which keeps it from the sweep. */
  constructor(
    private readonly directory: StateDirectory,
    name: string,
    place: Buffer,
  ) {
    const path = join(directory.plans, String(place.readUInt32LE()));
    const descriptor = directory.explained(() => unlessMissing(() => openSync(path, 'r+')));
    if (descriptor === undefined) throw stateGone();
    this.descriptor = descriptor;
    this.offset = place.readUIntLE(4, NUMBER_BYTES);
    try {
      this.head = readAt(descriptor, this.offset, HEAD_BYTES);
      if (this.head.length < HEAD_BYTES || !name.startsWith(this.head.toString('hex', 0, PROGRESS))) throw stateGone();
      futimesSync(descriptor, new Date(), new Date());
    } catch (error) {
      this.close();
      throw directory.explain(error);
    }
  }

  /** As given to {@link addPlanRecord}. */
  attachment(): Buffer {
    return this.directory.explained(() =>
      readAt(this.descriptor, this.offset + HEAD_BYTES, this.head.readUInt32LE(LENGTH)),
    );
  }

  /** As it stood when the record was opened. */
  progress(): Progress {
    const bytes = this.head.subarray(PROGRESS, HINTED);
    if (crc32(bytes.subarray(0, CHECKSUM)) !== bytes.readUInt32LE(CHECKSUM)) throw this.directory.explain(damaged());
    const progress = { ...UNUSED };
    for (const [bit, key] of SWITCHES.entries()) progress[key] = bitAt(bytes, 8 * FLAGS + bit) === 1;
    for (const [index, key] of NUMBERS.entries()) progress[key] = bytes.readIntLE(index * NUMBER_BYTES, NUMBER_BYTES);
    return progress;
  }

  write(progress: Progress): void {
    this.writeAt(PROGRESS, encodeProgress(progress));
  }

  /** True for the first process to ask, so that a query's hint is logged once. */
  takeHint(): boolean {
    if (this.head[HINTED]) return false;
    this.writeAt(HINTED, Uint8Array.of(1));
    return true;
  }

  close(): void {
    closeSync(this.descriptor);
  }

  private writeAt(offset: number, bytes: Uint8Array): void {
    this.directory.explained(() => writeSync(this.descriptor, bytes, 0, bytes.length, this.offset + offset));
  }
}

function encodeProgress(progress: Progress): Buffer {
  const bytes = Buffer.allocUnsafe(HINTED - PROGRESS);
  for (const [index, key] of NUMBERS.entries()) bytes.writeIntLE(progress[key], index * NUMBER_BYTES, NUMBER_BYTES);
  bytes[FLAGS] = SWITCHES.reduce((flags, key, bit) => flags | (Number(progress[key]) << bit), 0);
  bytes.writeUInt32LE(crc32(bytes.subarray(0, CHECKSUM)), CHECKSUM);
  return bytes;
}

/** Gives fewer bytes at the end of the file. */
function readAt(descriptor: number, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, readSync(descriptor, bytes, 0, length, position));
}
