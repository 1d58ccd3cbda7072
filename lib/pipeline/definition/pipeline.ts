import { readFileSync } from 'node:fs';
import { dirname, parse, resolve } from 'node:path';
import type { Registry } from '../../catalog/registry.js';
import { mistake, unknownName } from '../mistake.js';
import { dataGroup } from '../nodes/data-group.js';
import { dataJoin } from '../nodes/data-join.js';
import { dataSql } from '../nodes/data-sql.js';
import { fileSource, inputFileStep } from '../nodes/file-source.js';
import type { AuthorFunction, Environment, NodeType } from '../nodes/node-type.js';
import { dataFilter, dataLimit, dataMap, dataSort } from '../nodes/row-nodes.js';
import { decoderFor } from '../sources/text-file.js';
import { connectNodes, type PipelineNode, type WrittenNode } from './graph.js';
import { Params } from './params.js';
import { Setting, Settings } from './setting.js';

const FORMAT_VERSION = 1;

const NODE_TYPES = {
  'file.source': fileSource,
  'data.filter': dataFilter,
  'data.map': dataMap,
  'data.join': dataJoin,
  'data.group': dataGroup,
  'data.sort': dataSort,
  'data.limit': dataLimit,
  'data.sql': dataSql,
};

/** A pipeline file, checked as far as it can be without its data. */
export interface Pipeline {
  readonly name: string;
  readonly description: string | undefined;
  /** False when it waits for rows from outside. */
  readonly hasSource: boolean;
  /** False when it certainly calls none of the author's functions. */
  readonly mayCallFunctions: boolean;
  /** Each after its inputs. The last gives the result. */
  readonly nodes: readonly PipelineNode[];
}

interface PipelineOptions {
  /** The author's functions. */
  readonly registry?: Registry;
  /** Values that replace the parameters' defaults. */
  readonly params?: ReadonlyMap<string, string>;
  /** `NODE=FILE` for each source whose path is replaced, or one `FILE` for a pipeline with no source. */
  readonly inputs?: readonly string[];
}

/** Reads a pipeline file. */
export function readPipeline(path: string, options: PipelineOptions = {}): Pipeline {
  const text = readText(path);
  try {
    // A code fence is blanked and not removed, so that line numbers hold.
    return readDocument(path, Setting.parse(path, text.replace(/^```\w* *$/gm, '')), options);
  } catch (error) {
    // YAML takes a no-break space for a letter, so the mistake that it causes would make no sense.
    const line = text.split('\n').findIndex((written) => /^ *(-|[\w.-]+:)?\u00a0/.test(written)) + 1;
    throw line > 0 ? mistake(`${path}:${line}: this line has a no-break space. Replace it with a plain one`) : error;
  }
}

/** The paths of the data files that a pipeline would read now. */
export function filesOf({ nodes }: Pipeline): string[] {
  return nodes.flatMap(({ step }) => step.files?.() ?? []);
}

/** Whether any node has SQL of the author's. */
export function hasSql({ nodes }: Pick<Pipeline, 'nodes'>): boolean {
  return nodes.some(({ step }) => step.sql);
}

function readText(path: string): string {
  try {
    const bytes = readFileSync(path);
    return decoderFor(bytes).decode(bytes).replace(/\r\n?/g, '\n');
  } catch (error) {
    throw mistake(`cannot read the pipeline ${path}: ${(error as Error).message}`);
  }
}

function readDocument(path: string, root: Setting, { registry, params, inputs = [] }: PipelineOptions): Pipeline {
  // First, because a later format may have keys that this one would call unknown.
  checkVersion(root.entries().find(({ name }) => name === 'version'));
  const settings = root.keys(['name', 'description', 'version', 'params', 'nodes', 'edges']);
  const written = settings.required('nodes').entries();
  if (written.length === 0) throw settings.required('nodes').mistake('a pipeline needs at least one node');

  const sources = written.filter((node) => typeOf(node) === fileSource).map(({ name }) => name);
  const environment: Environment = {
    directory: dirname(resolve(path)),
    functions: registry ? functionsIn(registry) : [],
    params: new Params(settings.optional('params')?.entries() ?? [], params ?? new Map()),
    paths: sources.length > 0 ? replacedPaths(path, inputs, sources) : new Map(),
  };
  const connected = connectNodes(
    written.map((node) => readNode(node, environment)),
    settings.optional('edges')?.items() ?? [],
  );
  const nodes = sources.length > 0 ? connected : withInputFile(path, connected, inputs);
  const description = settings.optional('description');
  return {
    name: settings.optional('name')?.text() ?? parse(path).name,
    description: description?.value() === null ? undefined : description?.text(),
    hasSource: sources.length + inputs.length > 0,
    mayCallFunctions:
      environment.functions.length > 0 && (hasSql({ nodes }) || nodes.some(({ step }) => step.callsAggregates)),
    nodes,
  };
}

function checkVersion(version: Setting | undefined): void {
  if (!version || Number(version.text()) === FORMAT_VERSION) return;
  const advice = Number(version.text()) > FORMAT_VERSION ? '. Upgrade vgi-worker to run it' : '';
  throw version.mistake(
    `this pipeline has format version ${version.text()}, and this vgi-worker reads version ${FORMAT_VERSION}${advice}`,
  );
}

function functionsIn(registry: Registry): AuthorFunction[] {
  return registry.main.overloads.map(({ name, definition, parameters }) => ({
    name,
    parameters,
    isAggregate: definition.shape === 'aggregate',
    aggregateCall: (args, clauses) => registry.main.listing.aggregateCall(name, args, clauses),
  }));
}

/** A node's settings may stand beside its `type` or under `config`. */
function entriesOf(node: Setting): Setting[] {
  return node.entries().flatMap((entry) => (entry.name === 'config' ? entry.entries() : [entry]));
}

function typeOf(node: Setting): NodeType {
  const type = entriesOf(node).find(({ name }) => name === 'type');
  if (!type) throw node.mistake(`${node.name} needs "type"`);
  return NODE_TYPES[type.choice(Object.keys(NODE_TYPES) as (keyof typeof NODE_TYPES)[], 'node type')];
}

function readNode(setting: Setting, environment: Environment): WrittenNode {
  const type = typeOf(setting);
  const settings = new Settings(setting, entriesOf(setting), [...type.settings, 'type', 'config', 'description']);
  return { setting, type, step: type.read(settings, environment), inputs: type.inputs.map(() => undefined) };
}

function replacedPaths(path: string, inputs: readonly string[], sources: readonly string[]): Map<string, string> {
  const paths = new Map<string, string>();
  for (const input of inputs) {
    const [, node, file] = /^([^=]+)=(.+)$/s.exec(input) ?? [];
    if (!node || !file) {
      throw mistake(`${path} has a source of its own. To replace its file, give --input ${sources[0]}=${input}`);
    }
    if (!sources.includes(node)) throw mistake(`--input: ${unknownName('source', node, sources)}`);
    if (paths.has(node)) throw mistake(`--input: ${node} is given twice. To read several files, give a glob in quotes`);
    paths.set(node, file);
  }
  return paths;
}

function withInputFile(path: string, nodes: readonly PipelineNode[], inputs: readonly string[]): PipelineNode[] {
  const [file, other] = inputs;
  if (file === undefined) return [...nodes];
  if (other !== undefined) throw mistake(`${path} takes one --input. To read several files, give a glob in quotes`);
  const source: PipelineNode = { step: inputFileStep(file), inputs: [] };
  for (const { inputs: ports } of nodes) if (ports.includes(undefined)) ports[ports.indexOf(undefined)] = source;
  return [source, ...nodes];
}
