import type { Parameter } from '../../functions/parameters.js';
import type { Params } from '../definition/params.js';
import type { Setting, Settings } from '../definition/setting.js';
import type { Query } from '../query.js';
import type { Relation } from '../relation.js';
import type { UserSql } from './user-sql.js';

/** One signature of a function from `--functions`, under its SQL name. */
export interface AuthorFunction {
  readonly name: string;
  readonly isAggregate: boolean;
  readonly parameters: readonly Parameter[];
  /** The SQL that calls it as an aggregate, with clauses such as `ORDER BY`. */
  aggregateCall(args: readonly string[], clauses: string): string;
}

/** What a node can see while its settings are read. */
export interface Environment {
  /** The folder of the pipeline file. */
  readonly directory: string;
  readonly functions: readonly AuthorFunction[];
  readonly params: Params;
  /** The paths that the command line gives to sources, by node name. */
  readonly paths: ReadonlyMap<string, string>;
}

/** A node whose settings have been checked. `Inputs` has a relation for each input port. */
export interface Step<Inputs extends readonly Relation[] = readonly Relation[]> {
  /** The settings that name input fields. */
  readonly fields?: readonly Setting[];
  /** The SQL in its settings, which names fields too. */
  readonly sql?: readonly UserSql[];
  readonly callsAggregates?: boolean;
  /** The paths of the files that it would read now. */
  files?(): string[];
  /** Adds the node to the query. `laterFields` are the names that the nodes after it use. */
  compile(inputs: Inputs, query: Query, laterFields: readonly string[]): Promise<Relation>;
}

/** A kind of node. To add one, write it as those in row-nodes.ts are written, and list it in definition/pipeline.ts. */
export interface NodeType<Key extends string = string, Inputs extends readonly Relation[] = readonly Relation[]> {
  /** The names of the input ports. A source has none. */
  readonly inputs: { readonly [Port in keyof Inputs]: string };
  readonly output: string;
  readonly settings: readonly Key[];
  read(settings: Settings<Key>, environment: Environment): Step<Inputs>;
}

/** The ports of a node that has one input. */
export const ONE_INPUT = { inputs: ['input'], output: 'output' } as const;

/** Refuses output names that DuckDB could not tell apart: SQL names ignore letter case. */
export function checkOutputNames(outputs: readonly { name: string; setting: Setting }[]): void {
  const taken = new Map<string, string>();
  for (const { name, setting } of outputs) {
    if (name === '') throw setting.mistake('an output column needs a name');
    const earlier = taken.get(name.toLowerCase());
    if (earlier !== undefined) {
      throw setting.mistake(`output column "${name}" clashes with the earlier "${earlier}". Rename or remove one`);
    }
    taken.set(name.toLowerCase(), name);
  }
}
