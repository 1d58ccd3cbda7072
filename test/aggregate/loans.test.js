// An owner answers on the pipes of its peers. SQL cannot choose which process is called, so these speak the protocol.
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { tableFromIPC } from 'apache-arrow';
import t from 'tap';
import { AGGREGATE_METHODS } from '#protocol/messages/aggregates';
import { isRunning, needsProc, procFile } from '../faults/support.js';
import { eventually } from '../support/eventually.js';
import { projectPath, temporaryDirectory } from '../support/files.js';
import { wireClient } from '../support/wire-client.js';
import { batch, bigints } from './workers.js';

const parentOf = (pid) => Number(/PPid:\s+(\d+)/.exec(procFile(pid, 'status'))[1]);

/** Starts three workers on pipes. The first owns an execution of `witness`. */
async function startWorkers(t) {
  const env = { VGI_WORKER_STATE_DIR: temporaryDirectory() };
  const functions = projectPath('fixtures/aggregate/witness.ts');
  const clients = [0, 1, 2].map(() => wireClient(t, functions, env, { onPipes: true }));
  const site = { function_name: 'witness', arguments: Buffer.alloc(0), input_schema: batch({ n: bigints([0]) }) };
  async function send(client, method, fields) {
    const { request, reply } = AGGREGATE_METHODS[method];
    const { metadata, columns } = await client.call(method, { request: request.encode(fields) });
    if (metadata.has('vgi_rpc.log_message')) throw new Error(metadata.get('vgi_rpc.log_message'));
    return reply.decode(columns[0].buffers[2]);
  }
  const { execution_id } = await send(clients[0], 'aggregate_bind', site);
  let lastId = -1;

  const [owner, peer, spare] = clients.map((client) => ({
    bind: () => send(client, 'aggregate_bind', site),
    update(id, values) {
      const input_batch = batch({ __vgi_group_id: bigints(values.map(() => id)), col_0: bigints(values) });
      return send(client, 'aggregate_update', { execution_id, input_batch });
    },
    async finalize(id) {
      const group_ids_batch = batch({ group_id: bigints([id]) });
      const { result_batch } = await send(client, 'aggregate_finalize', { execution_id, group_ids_batch });
      const [result, pid] = tableFromIPC(result_batch).getChildAt(0).get(0).split(' ').map(Number);
      return { result, pid };
    },
    /** Gives the pid of the process that finalizes a new group. */
    async finalizer() {
      const id = ++lastId;
      await this.update(id, [1]);
      return (await this.finalize(id)).pid;
    },
  }));
  owner.pid = await owner.finalizer();
  peer.pid = await peer.finalizer();
  const untilLent = () => eventually(async () => (await owner.finalizer()) === (await peer.finalizer()));
  const newId = () => ++lastId;

  /** Resolves once `caller` has given a new group these values, and the owner is blocked at their 0. */
  async function block(caller, values) {
    const [id, flag] = [newId(), join(env.VGI_WORKER_STATE_DIR, 'blocked')];
    const answered = caller.update(id, values);
    answered.catch(() => {});
    await eventually(() => existsSync(flag));
    return {
      id,
      unblock() {
        rmSync(flag);
        return answered;
      },
    };
  }
  return { owner, peer, spare, untilLent, newId, block };
}

await t.test('a peer lends its pipes, and takes them back for other work', needsProc, async (t) => {
  const { owner, peer, untilLent, newId } = await startWorkers(t);
  t.not(peer.pid, owner.pid);
  await untilLent();
  const id = newId();
  await peer.update(id, [1, 2]);
  await owner.update(id, [10]);
  t.ok((await peer.bind()).execution_id, 'a request that the owner read is answered');
  await peer.update(id, [100]);
  t.equal((await peer.finalize(id)).result, 113);
  await untilLent();
});

await t.test('a call whose lender was killed is not counted twice', needsProc, async (t) => {
  const { owner, peer, spare, untilLent, newId } = await startWorkers(t);
  await spare.finalizer();
  await untilLent();
  const id = newId();
  peer.update(id, [5, -peer.pid]).catch(() => {});
  await eventually(() => !isRunning(peer.pid));
  await t.rejects(spare.update(id, [5]), /witness: a worker process ended/);
  t.type(await owner.finalizer(), 'number', 'later ids are unharmed');
});

await t.test('a borrower that dies in a call does not leave its client waiting', needsProc, async (t) => {
  const { owner, peer, spare, untilLent, newId } = await startWorkers(t);
  await untilLent();
  const id = newId();
  await t.rejects(peer.update(id, [5, -owner.pid]));
  await t.rejects(spare.finalize(id), /witness: a worker process ended/);
});

await t.test(
  'an owner that is discarded in a long call of a peer finishes it, and hands over',
  needsProc,
  async (t) => {
    async function discardDuring(how) {
      const { owner, peer, untilLent, block } = await startWorkers(t);
      if (how === 'borrowed') await untilLent();
      const call = await block(peer, [5, 0]);
      // DuckDB signals the launcher, and kills it if it has not ended in two seconds.
      const launcher = parentOf(owner.pid);
      process.kill(launcher, 'SIGTERM');
      await sleep(2000);
      process.kill(launcher, 'SIGKILL');
      await call.unblock();
      await eventually(() => !isRunning(owner.pid));
      t.equal((await peer.finalize(call.id)).result, 5, how);
    }
    await Promise.all(['borrowed', 'forwarded'].map(discardDuring));
  },
);

await t.test('a lender that is discarded leaves a busy owner alone', needsProc, async (t) => {
  const { owner, peer, untilLent, block } = await startWorkers(t);
  await untilLent();
  const call = await block(owner, [5, 0]);
  process.kill(peer.pid, 'SIGTERM');
  await eventually(() => !isRunning(peer.pid));
  await call.unblock();
  t.equal((await owner.finalize(call.id)).result, 5);
});

await t.test('a borrower that is stuck in a cancelled call is killed', needsProc, async (t) => {
  const { owner, peer, untilLent, block } = await startWorkers(t);
  await untilLent();
  await block(peer, [0]);
  process.kill(peer.pid, 'SIGTERM');
  await t.resolves(eventually(() => !isRunning(owner.pid)));
});
