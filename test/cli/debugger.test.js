// Does what an editor does, over the inspector protocol: finds a line of the `.ts` file in the source map, and stops there.
import { once } from 'node:events';
import { SourceMap } from 'node:module';
import { createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import WebSocket from 'ws';
import { eventually } from '../support/eventually.js';
import { project, run, start } from './binary.js';

const SOURCE = `import { scalar, VARCHAR } from 'vgi-worker';
import {
  basename,
} from 'node:path';

interface Stripped {
  text: string;
}

export const shout = scalar({
  args: { text: VARCHAR },
  returns: VARCHAR,
  compute({ text }: Stripped) {
    const loud = basename(text).toUpperCase();
    return loud + '!';
  },
});
`;
const BREAKPOINT_LINE = SOURCE.split('\n').findIndex((line) => line.includes('return loud'));

async function attachDebugger(url) {
  const socket = new WebSocket(url);
  const received = [];
  socket.on('message', (message) => received.push(JSON.parse(message)));
  await once(socket, 'open');
  /** Takes the first message that passes the test, waiting for it if need be. */
  async function take(test) {
    await eventually(() => received.some(test));
    return received.splice(received.findIndex(test), 1)[0];
  }
  let lastId = 0;
  return {
    event: async (name, test = () => true) =>
      (await take(({ method, params }) => method === name && test(params))).params,
    async send(method, params) {
      const id = ++lastId;
      socket.send(JSON.stringify({ id, method, params }));
      const { result, error } = await take((message) => message.id === id);
      if (error) throw new Error(`${method}: ${error.message}`);
      return result;
    },
  };
}

t.test('a breakpoint in the .ts file binds, and stops a query', async (t) => {
  const { path } = project({ 'functions.ts': SOURCE });
  const query = "SELECT shout('a/hello') AS said";
  const { child, ended, until } = start([
    'sql',
    '--inspect-brk',
    '--inspect-port=0',
    '--format',
    'csv',
    '--functions',
    path('functions.ts'),
    query,
  ]);
  t.teardown(() => child.kill());
  const address = /ws:\/\/127\.0\.0\.1:\S+(?=\n)/;
  const inspector = await attachDebugger(address.exec(await until('stderr', address))[0]);
  await inspector.send('Debugger.enable');
  await inspector.send('Runtime.runIfWaitingForDebugger');

  const { scriptId } = (await inspector.event('Debugger.paused')).callFrames[0].location;
  const script = await inspector.event('Debugger.scriptParsed', (parsed) => parsed.scriptId === scriptId);
  const map = new SourceMap(JSON.parse(Buffer.from(script.sourceMapURL.split(',')[1], 'base64')));
  const original = ({ lineNumber, columnNumber }) => {
    const { originalSource, originalLine } = map.findEntry(lineNumber, columnNumber);
    return [originalSource && fileURLToPath(`${map.payload.sourceRoot}${originalSource}`), originalLine];
  };
  const wanted = [path('functions.ts'), BREAKPOINT_LINE];
  const { locations } = await inspector.send('Debugger.getPossibleBreakpoints', {
    start: { scriptId, lineNumber: 0 },
  });
  const location = locations.find((one) => String(original(one)) === String(wanted));
  const { breakpointId } = await inspector.send('Debugger.setBreakpoint', { location });
  await inspector.send('Debugger.resume');

  const { hitBreakpoints, callFrames } = await inspector.event('Debugger.paused');
  const [{ callFrameId, location: stoppedAt }] = callFrames;
  t.strictSame(hitBreakpoints, [breakpointId]);
  t.strictSame(original(stoppedAt), wanted);
  const { result } = await inspector.send('Debugger.evaluateOnCallFrame', { callFrameId, expression: 'loud' });
  t.equal(result.value, 'HELLO');

  await inspector.send('Debugger.removeBreakpoint', { breakpointId });
  await inspector.send('Debugger.resume');
  // The worker shares stderr, so this also waits for it to end, with the debugger still attached.
  t.match(await ended, { status: 0, stdout: 'said\nHELLO!\n' });
});

t.test('Ctrl-C ends a session that is still waiting for its debugger', async (t) => {
  const { child, ended, until } = start([
    'sql',
    '--inspect-port=0',
    '--functions',
    'fixtures/frames/functions.ts',
    'SELECT 1',
  ]);
  t.teardown(() => child.kill());
  await until('stderr', /Debugger listening/);
  child.kill('SIGINT');
  t.match(await ended, { status: 130, stdout: /^$/ });
});

t.test('a port that is taken is an error', async (t) => {
  const holder = createServer().listen(0, '127.0.0.1');
  t.teardown(() => holder.close());
  await once(holder, 'listening');
  const port = `--inspect-port=${holder.address().port}`;
  t.match(await run(['sql', port, '--functions', 'fixtures/frames/functions.ts', 'SELECT 1']), {
    status: 1,
    stderr: 'is not free for a debugger',
  });
});
