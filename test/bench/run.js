// The benchmark: `npm run bench`, or `npm run bench -- same-settings --only Numeric`. It prints Markdown.
import { cpus } from 'node:os';
import { Argument, program } from 'commander';
import { aggregateOptions, aggregates } from './aggregates.js';
import { arrow } from './arrow.js';
import { engineShare } from './engine-share.js';
import { inProcess, noSettings, sameSettings } from './first-queries.js';
import { pipeline } from './pipeline.js';
import { pool } from './pool.js';
import { remote } from './remote.js';
import { memory, scaling, transports } from './scaling.js';
import { warm } from './warm.js';
import { writes } from './writes.js';

const SECTIONS = {
  'no-settings': noSettings,
  'same-settings': sameSettings,
  'engine-share': engineShare,
  'in-process': inProcess,
  aggregates,
  'aggregate-options': aggregateOptions,
  warm,
  scaling,
  memory,
  remote,
  writes,
  transports,
  pool,
  pipeline,
  arrow,
};
const EVERYTHING = Object.keys(SECTIONS);

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) program.error(`expected a whole number above 0, but got ${text}`);
  return Number(text);
}

program
  .name('npm run bench --')
  .addArgument(new Argument('[names...]', 'what to run; by default, everything').choices(EVERYTHING))
  .option('--runs <count>', 'turns that each contender takes', count, 3)
  .option('--only <pattern>', 'the rows whose workload matches')
  .option('--no-peer', 'leave out the official SDK and Python, which are otherwise installed into .bench/')
  .option('--chart <file>', 'draw same-settings as SVG')
  .parse();

// Where this is set, every Node process spends tens of milliseconds parsing certificates that no worker here uses.
delete process.env.NODE_EXTRA_CA_CERTS;

const options = program.opts();
const names = program.args.length > 0 ? program.args : EVERYTHING;
console.log(`${cpus().length} ${process.arch} cores, ${process.platform}, Node ${process.version}`);

for (const name of names) await SECTIONS[name](options);
