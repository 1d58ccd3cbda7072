import { readFileSync } from 'node:fs';
import { dirname, parse, resolve } from 'node:path';
import type { Aggregates } from '../author-functions.js';
import { Mistake } from '../mistake.js';
import { NODE_TYPES } from '../nodes/index.js';
import type { Environment, Step } from '../nodes/node-type.js';
import { chainNodes, type PipelineNode } from './edges.js';
import { Setting, Settings } from './setting.js';

const FORMAT_VERSION = 1;

/** A pipeline file, checked as far as it can be without its data. */
interface Pipeline {
  readonly name: string;
  readonly description: string | undefined;
  /** False when the first node waits for rows from outside. */
  readonly hasSource: boolean;
  readonly steps: readonly Step[];
}

/** Reads a pipeline file. */
export function readPipeline(path: string, aggregates: Aggregates = new Map()): Pipeline {
  const root = Setting.parse(path, readText(path));
  // First, because a later format may have keys that this one would call unknown.
  checkVersion(root.entries().find(({ name }) => name === 'version'));
  const settings = root.keys(['name', 'description', 'version', 'nodes', 'edges']);

  const environment = { directory: dirname(resolve(path)), aggregates };
  const nodes = settings.required('nodes');
  const chain = chainNodes(
    nodes.entries().map((node) => readNode(node, environment)),
    settings.optional('edges')?.items() ?? [],
  );
  if (!chain[0]) throw nodes.mistake('a pipeline needs at least one node');
  const description = settings.optional('description');
  return {
    name: settings.optional('name')?.text() ?? parse(path).name,
    description: description?.value() === null ? undefined : description?.text(),
    hasSource: chain[0].type.input === undefined,
    steps: chain.map(({ step }) => step),
  };
}

function readText(path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw new Mistake(`cannot read the pipeline ${path}: ${(error as Error).message}`);
  }
}

function checkVersion(version: Setting | undefined): void {
  if (!version || Number(version.text()) === FORMAT_VERSION) return;
  const advice = Number(version.text()) > FORMAT_VERSION ? '. Upgrade vgi-worker to run it' : '';
  throw version.mistake(
    `this pipeline has format version ${version.text()}, and this vgi-worker reads version ${FORMAT_VERSION}${advice}`,
  );
}

/** A node's settings may stand beside its `type` or under `config`. */
function readNode(setting: Setting, environment: Environment): PipelineNode {
  const entries = setting.entries().flatMap((entry) => (entry.name === 'config' ? entry.entries() : [entry]));
  const typeSetting = entries.find(({ name }) => name === 'type');
  if (!typeSetting) throw setting.mistake(`${setting.name} needs "type"`);
  const type = NODE_TYPES[typeSetting.choice(Object.keys(NODE_TYPES) as (keyof typeof NODE_TYPES)[], 'node type')];
  const settings = new Settings<string>(setting, entries, [...type.settings, 'type', 'config', 'description']);
  return { setting, type, step: (type as PipelineNode['type']).read(settings, environment) };
}
