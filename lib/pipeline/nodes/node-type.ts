import type { Aggregates } from '../author-functions.js';
import type { Settings } from '../definition/setting.js';
import type { Query } from '../query.js';
import type { Relation } from '../relation.js';

/** What a node can see while its settings are read. */
export interface Environment {
  /** The folder of the pipeline file. */
  readonly directory: string;
  readonly aggregates: Aggregates;
}

/** A node whose settings have been checked. */
export interface Step {
  /** The names of the input fields that it reads. */
  readonly fields: readonly string[];
  /** The file that it reads, if it is a source. */
  readonly path?: string;
  /** Adds the node to the query. A source ignores `input`. */
  compile(input: Relation, query: Query): Promise<Relation>;
}

/** A kind of node. To add one, write a file like data-sort.ts and list it in index.ts. */
export interface NodeType<Key extends string = string> {
  /** The name of the input port. A source has none. */
  readonly input?: string;
  readonly output: string;
  readonly settings: readonly Key[];
  read(settings: Settings<Key>, environment: Environment): Step;
}
