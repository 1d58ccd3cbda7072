// Each fault in each phase of each shape. `npm test` takes one fault for each phase; `npm run faults` takes them all.
import t from 'tap';
import { open } from '../support/sql.js';
import { fuseBox, outcomeOf, queryOf, RIGHT, SHAPES } from './support.js';

const PHASES = Object.entries({
  same: ['onBind', 'returns', 'compute'],
  same_batch: ['computeBatch'],
  numbers: ['columns', 'onInit', 'rows'],
  pages: ['splits', 'batches'],
  halves: ['onInit', 'initialState', 'process', 'finalize'],
  each: ['transform'],
  subtotals: ['onInit', 'process', 'combine', 'finalize'],
  total: ['onBind', 'initialState', 'update', 'combine', 'finalize'],
}).flatMap(([name, callbacks]) => callbacks.map((callback) => `${name} (${callback})`));

const AUTHOR_LINE = String.raw`(\n  at .*shapes\.ts:\d+:\d+\)?)+`;
/** A callback that is given one row also has that row shown. */
const ROW_LINE = String.raw`(\n  with \w+ = 9000n)?`;
const thrown = (phase) => `${phase}: it broke${ROW_LINE}${AUTHOR_LINE}\n  caused by: the reason`;

/** What the user must read. */
const MESSAGES = {
  throw: thrown,
  kill: () => 'IO Error|a worker process ended',
  never: (phase) => `${phase}: it awaits a promise that can never settle`,
  exit: () => String.raw`process\.exit\(0\)${AUTHOR_LINE}`,
  reject: thrown,
  memory: () => 'out of memory',
  timer: () => `not caught: it broke later${AUTHOR_LINE}`,
};
const FAULTS = Object.keys(MESSAGES);

function expected(phase, fault) {
  const escaped = phase.replace(/[()]/g, '\\$&');
  const mustBeSync = /^total \((?!onBind)/.test(phase) && ['never', 'reject', 'timer'].includes(fault);
  const ours = mustBeSync ? `${escaped}: .*cannot be async` : MESSAGES[fault](escaped);
  // A thread that waits for the first sink to open has an error of the extension's, which may be reported first.
  return new RegExp(phase === 'subtotals (onInit)' ? `${ours}|init failed on peer thread` : ours);
}

const fuses = fuseBox();
const env = { ...fuses.env, NODE_OPTIONS: '--max-old-space-size=64' };
const db = await open(t, SHAPES, { threads: 2, transport: 'stdio', env });

for (const [index, phase] of PHASES.entries()) {
  await t.test(phase, async (t) => {
    for (const fault of process.env.VGI_TEST_ALL_FAULTS ? FAULTS : [FAULTS[index % FAULTS.length]]) {
      fuses.arm(phase, fault);
      const message = String(await outcomeOf(db, queryOf(phase)));
      fuses.disarm();
      t.match(message, expected(phase, fault), fault);
      if (fault !== 'memory') t.notMatch(message, /bundle\.cjs|node:internal/, `${fault}: none of our own frames`);
      t.equal(await outcomeOf(db, queryOf(phase)), RIGHT, `${fault}: the next query`);
    }
  });
}
