// What protocol/ipc saves: the cost of one batch there, and in apache-arrow's own stream reader and writer.
import { strictEqual } from 'node:assert';
import {
  RecordBatchReader,
  RecordBatchStreamWriter,
  Table,
  tableFromArrays,
  tableFromIPC,
  tableToIPC,
} from 'apache-arrow';
import { encodeBatch } from '#protocol/ipc/encode-batch';
import { splitFrames } from '#protocol/ipc/frame';
import { decodeStream, encodeStream, StreamDecoder } from '#protocol/ipc/stream';
import { takeTurns } from './measure.js';
import { figure, ratio, startTable } from './report.js';

const ROWS = 2048;
const REPEATS = 500;
const WARM_UP_RUNS = 20;

export async function arrow({ runs }) {
  const printRow = startTable(`Arrow IPC, in microseconds for a batch of ${ROWS} rows`, [
    'Step',
    'protocol/ipc',
    'apache-arrow',
    'Ratio',
  ]);
  for (const width of [2, 20]) {
    const column = () => Float64Array.from({ length: ROWS }, (_, row) => row / 2);
    const table = tableFromArrays(Object.fromEntries(Array.from({ length: width }, (_, at) => [`c${at}`, column()])));
    for (const [step, actions] of Object.entries(steps(table))) {
      await takeTurns(actions, WARM_UP_RUNS);
      const { ours, theirs } = await takeTurns(actions, runs);
      const micros = (ms) => figure((ms * 1000) / REPEATS);
      printRow(`${step}, ${width} DOUBLE columns`, micros(ours), micros(theirs), ratio(theirs / ours));
    }
  }
}

/** A scalar's batches share one long stream. Each call of an aggregate holds streams of one batch, schema included. */
function steps(table) {
  const batches = new Array(REPEATS).fill(table.batches[0]);
  const short = tableToIPC(table);
  const long = tableToIPC(new Table(batches));
  const decoded = decodeStream(short);
  strictEqual(tableFromIPC(encodeStream(decoded.schema, decoded)).toString(), table.toString());

  const repeat = (action) => () => {
    for (let time = 0; time < REPEATS; time++) action();
  };
  return {
    'Read from a long stream': {
      ours() {
        const decoder = new StreamDecoder();
        for (const frame of splitFrames(long)) if (frame.kind !== 'end') decoder.accept(frame);
      },
      theirs: () => RecordBatchReader.from(long).readAll(),
    },
    'Write to a long stream': {
      ours: repeat(() => encodeBatch(decoded.schema, decoded)),
      theirs: () => RecordBatchStreamWriter.writeAll(batches).toUint8Array(true),
    },
    'Read a stream of one': {
      ours: repeat(() => decodeStream(short)),
      theirs: repeat(() => RecordBatchReader.from(short).readAll()),
    },
    'Write a stream of one': {
      ours: repeat(() => encodeStream(decoded.schema, decoded)),
      theirs: repeat(() => tableToIPC(table)),
    },
  };
}
