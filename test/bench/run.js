// The benchmark: `npm run bench`, or `npm run bench -- numeric cold-start --threads 1`. It prints Markdown.
import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { Argument, program } from 'commander';
import { aggregateOptions, aggregates } from './aggregates.js';
import { arrow } from './arrow.js';
import { chart } from './chart.js';
import { compare, compareWithDefaults } from './compare.js';
import { pipeline } from './pipeline.js';
import { memory, scaling, transports } from './scaling.js';
import { workloads } from './workloads.js';

const COMPARED = [...Object.keys(workloads), 'cold-start'];
const SECTIONS = {
  defaults: compareWithDefaults,
  aggregates,
  'aggregate-options': aggregateOptions,
  scaling,
  memory,
  transports,
  pipeline,
  arrow,
};
const EVERYTHING = [...COMPARED, ...Object.keys(SECTIONS)];

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) program.error(`expected a whole number above 0, but got ${text}`);
  return Number(text);
}

program
  .name('npm run bench --')
  .addArgument(new Argument('[names...]', 'what to run; by default, everything').choices(EVERYTHING))
  .option('--threads <counts>', "DuckDB's threads in the comparison", (list) => list.split(',').map(count), [1, 2])
  .option('--runs <count>', 'timed runs of each query; slow ones stop after three', count, 5)
  .option('--only <pattern>', 'of the aggregates and the memory cases, the rows that match')
  .option('--no-peer', 'leave out the official SDK, which is otherwise installed into .bench/')
  .option('--chart <file>', 'draw the comparison at the first thread count as SVG')
  .parse();

// Where this is set, every Node process spends tens of milliseconds parsing certificates that no worker here uses.
delete process.env.NODE_EXTRA_CA_CERTS;

const options = program.opts();
const names = program.args.length > 0 ? program.args : EVERYTHING;
console.log(`${cpus().length} ${process.arch} cores, ${process.platform}, Node ${process.version}`);

const compared = names.filter((name) => COMPARED.includes(name));
for (const [index, threads] of compared.length > 0 ? options.threads.entries() : []) {
  const results = await compare(compared, threads, options);
  if (options.chart && index === 0) writeFileSync(options.chart, chart(results, threads));
}
for (const name of names) await SECTIONS[name]?.(options);
