import { spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { splitFrames } from '#protocol/ipc/frame';
import { eventually } from '../support/eventually.js';
import { projectPath, temporaryDirectory } from '../support/sql.js';

export const BINARY = projectPath('bin/vgi-worker');

/** Starts the real binary. `ended` gives its status and output, and `until` waits for some text on a stream. */
export function start(args, { env, binary = BINARY, ...options } = {}) {
  const child = spawn(binary, args, {
    cwd: projectPath('.'),
    env: { ...process.env, VGI_WORKER_NODE: process.execPath, ...env },
    ...options,
  });
  const chunks = { stdout: [], stderr: [] };
  const text = (stream) => Buffer.concat(chunks[stream]).toString();
  for (const stream of ['stdout', 'stderr']) child[stream].on('data', (chunk) => chunks[stream].push(chunk));
  child.stdin.on('error', () => {});
  const ended = new Promise((resolve) =>
    child.on('close', (code, signal) =>
      resolve({
        status: code ?? signal,
        bytes: Buffer.concat(chunks.stdout),
        stdout: text('stdout'),
        stderr: text('stderr'),
      }),
    ),
  );
  let hasEnded = false;
  child.on('close', () => (hasEnded = true));
  const until = (stream, pattern) =>
    eventually(() => {
      if (pattern.test(text(stream))) return text(stream);
      if (hasEnded) throw new Error(`ended without ${pattern}:\n${text('stdout')}\n${text('stderr')}`);
    });
  return { child, ended, until };
}

/** Runs the real binary to its end. */
export function run(args, { input, ...options } = {}) {
  const { child, ended } = start(args, options);
  child.stdin.end(input);
  return ended;
}

/** Writes files, given by relative path, into a new directory whose name has a space and a quote. */
export function project(files) {
  const root = join(temporaryDirectory(), "an author's project");
  const write = (name, contents) => {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), contents);
  };
  for (const [name, contents] of Object.entries(files)) write(name, contents);
  return { root, write, path: (name) => join(root, name) };
}

/** What the real extension sent for a query of `fixtures/frames/record.js`: all of it, and its first request alone. */
export function recorded(name) {
  const bytes = readFileSync(projectPath(`fixtures/frames/${name}.arrows`));
  const frames = splitFrames(bytes);
  const first = frames.slice(0, frames.findIndex((frame) => frame.kind === 'end') + 1);
  return { bytes, firstRequest: Buffer.concat(first.map((frame) => frame.bytes)) };
}
