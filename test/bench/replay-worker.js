// A worker that does no work: it reads as many bytes as a real one did, and sends that one's answers.
//
//   node replay-worker.js TAPE COMMAND…
//
// With no file TAPE, it only stands in front of the command. An empty one is filled, and a filled one is replayed.
import { spawn } from 'node:child_process';
import { appendFileSync, readFileSync, readSync, statSync, writeSync } from 'node:fs';

/** Each answer on the tape follows two counts: the bytes that had been received by then, and its own. */
const COUNTS_BYTES = 8;

const [tape, command, ...args] = process.argv.slice(2);
const tapeSize = statSync(tape, { throwIfNoEntry: false })?.size;
if (tapeSize > 0) replay(readFileSync(tape));
else relay(tapeSize === 0);

function relay(isRecording) {
  const worker = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  let received = 0;
  process.stdin.on('data', ({ length }) => (received += length)).pipe(worker.stdin);
  worker.stdout.on('data', (answer) => {
    const counts = Buffer.from(Uint32Array.of(received, answer.length).buffer);
    if (isRecording) appendFileSync(tape, Buffer.concat([counts, answer]));
    process.stdout.write(answer);
  });
}

function replay(bytes) {
  const input = Buffer.alloc(1 << 18);
  const read = () => readSync(0, input, 0, input.length, null) || process.exit();
  let received = 0;
  for (let at = 0; at < bytes.length; ) {
    const [awaited, length] = [bytes.readUInt32LE(at), bytes.readUInt32LE(at + 4)];
    while (received < awaited) received += read();
    writeSync(1, bytes, at + COUNTS_BYTES, length);
    at += COUNTS_BYTES + length;
  }
  while (read());
}
