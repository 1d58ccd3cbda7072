import { checkKeys } from '../functions/options.js';
import { inferredConstant } from './constants.js';
import { ANNOTATIONS, type Annotations } from './table-spec.js';

export interface ViewSpec extends Annotations {
  /** One SELECT. The catalog's own tables, functions and macros need no prefix. */
  readonly sql: string;
  readonly columnComments?: Readonly<Record<string, string>>;
}

interface MacroHead extends Annotations {
  readonly parameters?: readonly string[];
  /** Values for the last parameters, which callers may then leave out or pass by name. */
  readonly defaults?: Readonly<Record<string, string | number | bigint | boolean | null>>;
}

/** A macro has one SQL `expression`, or one SELECT as its `table`. */
export type MacroSpec = MacroHead &
  ({ readonly expression: string; readonly table?: never } | { readonly table: string; readonly expression?: never });

export type View = ViewSpec & { readonly name: string };
export type Macro = MacroSpec & { readonly name: string };

export function checkedView(name: string, given: string | ViewSpec): View {
  const spec = typeof given === 'string' ? { sql: given } : given;
  checkKeys('a view', spec, { ...ANNOTATIONS, sql: 'string', columnComments: 'object' });
  if (spec.sql === undefined) throw new TypeError('it needs its sql');
  return { ...spec, name };
}

export function checkedMacro(name: string, spec: MacroSpec): Macro {
  const { parameters = [], defaults = {}, expression, table } = spec;
  if ((expression === undefined) === (table === undefined)) throw new TypeError('it needs either expression or table');
  checkKeys('a macro', spec, {
    ...ANNOTATIONS,
    parameters: 'object',
    defaults: 'object',
    expression: 'string',
    table: 'string',
  });
  const last = parameters.slice(Math.max(0, parameters.length - Object.keys(defaults).length));
  for (const [parameter, value] of Object.entries(defaults)) {
    if (!last.includes(parameter))
      throw new TypeError(`${parameter} has a default, so it must be among the last parameters`);
    inferredConstant(value);
  }
  return { ...spec, name };
}
