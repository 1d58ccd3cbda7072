// Faults that strike between a peer and its owner. SQL cannot choose which process is called, so these speak the protocol.
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import t from 'tap';
import { isMakerRunning, pidOfMaker } from '#lib/state/local/processes';
import { AGGREGATE_METHODS } from '#protocol/messages/aggregates';
import { fuseBox, isRunning, needsProc, SHAPES } from '../faults/support.js';
import { filesIn, filesUnder } from '../state/aging.js';
import { eventually } from '../support/eventually.js';
import { projectPath, temporaryDirectory } from '../support/files.js';
import { wireClient } from '../support/wire-client.js';
import { batch, bigints } from './workers.js';

/** The value at which `total` sets off its fault. */
const LATE = 9000;

/** Starts three workers, the first of which owns an execution of `total`. Each is a function that sends it a row. */
async function startWorkers(t) {
  const [root, fuses] = [temporaryDirectory(), fuseBox()];
  const env = { ...fuses.env, VGI_WORKER_STATE_DIR: root };
  const clients = [0, 1, 2].map(() => wireClient(t, projectPath(SHAPES), env));
  const send = (client, method, fields) =>
    client.call(method, { request: AGGREGATE_METHODS[method].request.encode(fields) });
  await Promise.all(clients.map((client) => client.call('__transport_options__')));

  const site = { function_name: 'total', arguments: Buffer.alloc(0), input_schema: batch({ n: bigints([0]) }) };
  const bound = await send(clients[0], 'aggregate_bind', site);
  const { execution_id } = AGGREGATE_METHODS.aggregate_bind.reply.decode(bound.columns[0].buffers[2]);
  const [owner, ...peers] = clients.map((client) => async (id, value) => {
    const input_batch = batch({ __vgi_group_id: bigints([id]), col_0: bigints([value]) });
    const { metadata } = await send(client, 'aggregate_update', { execution_id, input_batch });
    return metadata.get('vgi_rpc.log_message') ?? 'done';
  });
  await owner(0, 1);
  const ownerName = basename(filesUnder(root, 'owners')[0]);
  const isSet = (path) => readFileSync(path).length === 8 && readFileSync(path).readDoubleLE() >= 0;
  const forwardingPeer = async () => basename(await eventually(() => filesIn(root, 'notes').find(isSet)));
  return { fuses, peers, ownerName, forwardingPeer };
}

await t.test('a call that is sent again after its peer was killed is not counted twice', async (t) => {
  const { peers, ownerName, forwardingPeer } = await startWorkers(t);
  process.kill(pidOfMaker(ownerName), 'SIGSTOP');
  peers[0](1, 5).catch(() => {});
  const peerName = await forwardingPeer();
  process.kill(pidOfMaker(peerName), 'SIGKILL');
  process.kill(pidOfMaker(ownerName), 'SIGCONT');
  await eventually(() => !isMakerRunning(peerName));
  t.match(await peers[1](1, 5), /total: a worker process ended/);
  t.equal(await peers[1](2, 5), 'done');
});

await t.test("an owner that ends in a peer's rows fails that call, and says how", async (t) => {
  const { fuses, peers } = await startWorkers(t);
  fuses.arm('total (update)', 'exit');
  t.match(await peers[0](1, LATE), /total: a worker process ended with process\.exit\(0\)\n {2}at .*shapes\.ts/);
});

await t.test("an owner that loops in a peer's rows is killed when that peer is stopped", needsProc, async (t) => {
  const { fuses, peers, forwardingPeer } = await startWorkers(t);
  fuses.arm('total (update)', 'loop');
  const outcome = peers[0](1, LATE);
  const looping = await eventually(() => fuses.pids('tripped')[0]);
  const peer = pidOfMaker(await forwardingPeer());
  t.not(looping, peer);
  process.kill(peer, 'SIGTERM');
  t.match(await outcome, /stopped by SIGTERM/);
  await eventually(() => !isRunning(looping));
});
