// Damages what the real extension sent, and gives it to our decoders. Each target throws when one of them misbehaves.
import assert from 'node:assert';
import { readdirSync } from 'node:fs';
import { codeSource } from '#lib/loader/code-source';
import { createWorker } from '#lib/worker';
import { Connection } from '#protocol/connection';
import { isWorkerError } from '#protocol/errors';
import { splitFrames } from '#protocol/ipc/frame';
import { FrameSplitter } from '#protocol/ipc/frame-splitter';
import { limits } from '#protocol/limits';
import { recorded } from '../cli/binary.js';
import { projectPath } from '../support/sql.js';

/** What V8 says when code meets a value that it did not check. */
const UNCHECKED =
  /Cannot read prop|Cannot destructure|is not (a function|iterable)|call stack size|Invalid (typed )?array length|Invalid string length|Cannot (convert|mix)|outside the bounds|start offset of|allocation failed/;
const EDGES = [0, 1, 7, 8, 64, 255, 2 ** 16, 2 ** 31 - 1, -(2 ** 31), -1, -8];
const SLOW_MS = 5000;

limits.maxFrameBytes = 1 << 20;
const service = createWorker({ code: codeSource([projectPath('fixtures/frames/functions.ts')]) });
const pick = (random, items) => items[random(items.length)];

/** Each recorded call: a request, and for an `init` the stream after it. */
const CALLS = readdirSync(projectPath('fixtures/frames'))
  .filter((name) => name.endsWith('.arrows'))
  .sort()
  .flatMap((name) => callsIn(splitFrames(recorded(name.replace('.arrows', '')).bytes)));
const INITS = CALLS.filter(({ method }) => method === 'init');

function callsIn(frames) {
  const calls = [];
  let stream = [];
  for (const frame of frames) {
    stream.push(frame);
    if (frame.kind !== 'end') continue;
    const batch = stream.find(({ kind }) => kind === 'batch');
    const method = batch?.header.metadata.get('vgi_rpc.method');
    if (method) calls.push({ method, bytes: Buffer.alloc(0) });
    calls.at(-1).bytes = Buffer.concat([calls.at(-1).bytes, ...stream.map(({ bytes }) => bytes)]);
    stream = [];
  }
  return calls;
}

function damage(random, original) {
  const bytes = Buffer.from(original);
  for (let count = 1 + random(3); count > 0; count--) {
    const at = random(bytes.length - 4);
    pick(random, [
      () => bytes.writeUInt8(bytes[at] ^ (1 << random(8)), at),
      () => bytes.writeUInt8(random(256), at),
      () => bytes.writeInt32LE(pick(random, EDGES), at & ~3),
      () => bytes.writeInt32LE((bytes.readInt32LE(at & ~3) + 4 * (random(9) - 4)) | 0, at & ~3),
      () => original.subarray(random(bytes.length) & ~3).copy(bytes, at & ~3, 0, 16),
    ])();
  }
  return bytes;
}

function framesOrRefusal(split) {
  try {
    return split().map(({ bytes }) => bytes);
  } catch (error) {
    if (isWorkerError(error, 'bad_framing', 'too_large')) return 'refused';
    throw error;
  }
}

/** Gives `answered` or `refused`. */
async function serve(bytes) {
  const sent = [];
  const started = performance.now();
  const connection = new Connection(service, {
    send: (frames) => sent.push(Buffer.concat(frames)),
    bindHistory: { noteAccepted() {}, noteRefused: () => false },
  });
  const input = framesOrRefusal(() => splitFrames(bytes));
  for (const frame of input === 'refused' ? [] : input) connection.receive(frame);
  connection.endInput();
  await connection.served;
  assert(performance.now() - started < SLOW_MS, 'it took too long');
  const errors = splitFrames(Buffer.concat(sent))
    .filter(({ kind }) => kind === 'batch')
    .flatMap((frame) => frame.header.metadata.get('vgi_rpc.log_message') ?? []);
  // An offset that leaves its message is a RangeError, which is passed on under this heading.
  for (const error of errors) if (!error.includes('an Arrow message is damaged')) assert.doesNotMatch(error, UNCHECKED);
  return errors.length > 0 || sent.length === 0 ? 'refused' : 'answered';
}

const FILTER_DOCUMENT = /\{"encoding":"vgi\.filters[ -~]*\}/;
const FILTERED = INITS.find(({ bytes }) => FILTER_DOCUMENT.test(bytes.toString('latin1'))).bytes.toString('latin1');

/** Replaces one value of the filter's JSON with another of its values, or with an odd one. */
function damageFilter(random, text) {
  const document = JSON.parse(text);
  const places = [];
  const visit = (parent) => {
    for (const [key, value] of Object.entries(parent)) {
      places.push({ parent, key, value });
      if (typeof value === 'object' && value !== null) visit(value);
    }
  };
  visit(document);
  const { parent, key } = pick(random, places);
  parent[key] = pick(random, [
    () => pick(random, [undefined, null, true, -1, 0, 1, 2, 3, 99, 0.5, '', 'length', [], {}, [null]]),
    () => structuredClone(pick(random, places).value),
    () =>
      structuredClone(
        pick(
          random,
          places.filter((place) => place.key === key),
        ).value,
      ),
  ])();
  // The lengths around the text must stay true, so room is made by dropping the other predicates.
  while (JSON.stringify(document).length > text.length && document.predicates?.[0]?.id) {
    document.predicates.splice(random(document.predicates.length), 1);
  }
  return JSON.stringify(document).padEnd(text.length).slice(0, text.length);
}

export const TARGETS = {
  /** Bytes are cut into the same frames, or refused, however they arrive. */
  frames(random) {
    const damaged = damage(random, pick(random, CALLS).bytes);
    const bytes = random(10) === 0 ? damaged.subarray(0, random(damaged.length)) : damaged;
    const inPieces = framesOrRefusal(() => {
      const frames = [];
      const splitter = new FrameSplitter((frame) => frames.push(frame));
      for (let at = 0, size; at < bytes.length; at += size) {
        size = 1 + random(pick(random, [8, 4000]));
        splitter.push(bytes.subarray(at, at + size));
      }
      splitter.end();
      return frames;
    });
    assert.deepStrictEqual(
      inPieces,
      framesOrRefusal(() => splitFrames(bytes)),
    );
    return inPieces === 'refused' ? 'refused' : 'answered';
  },

  /** A damaged call gets whole frames in reply, quickly, and any error is one that we meant to give. */
  records: (random) => serve(damage(random, pick(random, random(4) === 0 ? CALLS : INITS).bytes)),

  /** The same, for a filter that is valid JSON and not a valid filter. */
  filters: (random) =>
    serve(
      Buffer.from(
        FILTERED.replace(FILTER_DOCUMENT, (text) => damageFilter(random, text)),
        'latin1',
      ),
    ),
};

/** Gives how many cases were answered and refused, and the first case of each distinct failure. */
export async function fuzz(target, random, cases) {
  const result = { answered: 0, refused: 0, failures: new Map() };
  for (let index = 0; index < cases; index++) {
    try {
      result[await TARGETS[target](random)]++;
    } catch (error) {
      const text = typeof error.actual === 'string' ? error.actual : error.stack;
      if (!result.failures.has(text)) result.failures.set(text, index);
    }
  }
  return result;
}
