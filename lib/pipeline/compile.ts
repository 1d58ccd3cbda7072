import { sqlName } from '../quote.js';
import type { PipelineNode } from './definition/graph.js';
import type { Pipeline } from './definition/pipeline.js';
import { isMisfit, Query, type QueryOptions, type Scan, TABLE } from './query.js';
import { numbered, orderBy, type Relation, TIED, unknownItems, withoutTies } from './relation.js';
import { select } from './sql.js';
import { asOutput } from './values/conversions.js';

/** The parameter of a pipeline's table macro: the name of the table that it reads. */
export const MACRO_PARAMETER = 'input';

export interface Compiled {
  /** A SELECT of the result. */
  readonly sql: string;
  readonly notices: readonly string[];
}

/** Writes a pipeline's SQL. It looks through the whole of each file, so that any DuckDB can run the SQL. */
export async function compile(
  pipeline: Pipeline,
  options: Pick<QueryOptions, 'connection' | 'signal'>,
): Promise<Compiled> {
  const query = new Query(options);
  return { sql: query.statement(await resultSelect(pipeline, query)), notices: query.notices };
}

/**
 * Runs a pipeline into a temporary table, so that nothing is printed of a run that fails. Most large files are like a
 * sample of their rows, and are then read only once.
 */
export async function execute(
  pipeline: Pipeline,
  options: Omit<QueryOptions, 'runsAtOnce' | 'usesSamples'>,
): Promise<Compiled> {
  try {
    return await storeResult(pipeline, new Query({ ...options, runsAtOnce: true, usesSamples: true }));
  } catch (error) {
    if (!isMisfit(error)) throw error;
    return storeResult(pipeline, new Query({ ...options, runsAtOnce: true }));
  }
}

async function storeResult(pipeline: Pipeline, query: Query): Promise<Compiled> {
  const result = await resultSelect(pipeline, query);
  const store = async (scan: Scan): Promise<Compiled> => {
    const table = await query.store(query.statement(result, scan)).catch((error: Error) => {
      throw isMisfit(error) ? error : query.locate(error, scan);
    });
    return { sql: `SELECT * FROM ${table}`, notices: query.notices };
  };
  // An author's function may be slow or costly, so it is not called for a trial.
  const triesParallel = query.hasParallelSource && !pipeline.mayCallFunctions;
  // However a trial fails, the serial scan will find out whether that is a mistake.
  const trial = `SELECT system.count(*) > 0 FROM (${query.statement(result, 'trial')})`;
  const isParallel = triesParallel && (await query.value(trial).catch(() => false));
  const redraft = await query.redraft();
  if (redraft) return storeResult(pipeline, redraft);
  if (isParallel) {
    try {
      return await store('parallel');
    } catch (error) {
      if (!(error as Error).message.includes(TIED)) throw error;
    }
  }
  return store('serial');
}

/** Adds every node to the query, and returns the SELECT that ends it. */
async function resultSelect({ nodes }: Pipeline, query: Query): Promise<string> {
  const fields = await fieldsAfter(nodes, query);
  const outputs = new Map<PipelineNode | undefined, Relation>();
  for (const node of nodes) {
    const inputs = node.inputs.map((input) => outputs.get(input) ?? macroInput(query));
    outputs.set(node, await node.step.compile(inputs, query, [...(fields.get(node) ?? [])]));
  }

  const result = withoutTies(outputs.get(nodes.at(-1)) ?? macroInput(query), query);
  const items = unknownItems(result);
  for (const column of result.columns) {
    if (!column.isNested) items.push(`${await asOutput(column)} AS ${sqlName(column.name)}`);
  }
  return `${select(items, result.from)}\n  ${orderBy(result)}`;
}

/** For each node, the fields that the nodes after it name. They help a source to find its header. */
async function fieldsAfter(nodes: readonly PipelineNode[], query: Query): Promise<Map<PipelineNode, Set<string>>> {
  const after = new Map<PipelineNode, Set<string>>();
  for (const node of nodes.toReversed()) {
    const fields = (node.step.fields ?? []).map((field) => field.text());
    for (const sql of node.step.sql ?? []) {
      for (const { name, path } of (await sql.parse(query)).references) fields.push(name, path.at(-1) ?? name);
    }
    for (const input of node.inputs) {
      if (input) after.set(input, new Set([...(after.get(input) ?? []), ...fields, ...(after.get(node) ?? [])]));
    }
  }
  return after;
}

function macroInput(query: Query): Relation {
  query.isMacro = true;
  const table = `system.query_table(${MACRO_PARAMETER})`;
  return { columns: [], unknownColumns: table, ...numbered('input', ['*'], `${table} AS ${TABLE}`, query) };
}
