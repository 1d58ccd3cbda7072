import { inspect } from 'node:util';
import { Command } from 'commander';
import { derivedFrom } from '../../catalog/listing/derived-functions.js';
import { kindOf, type Overload } from '../../catalog/overloads.js';
import { MAIN_SCHEMA, type Registry } from '../../catalog/registry.js';
import type { CatalogSchema } from '../../catalog/schema.js';
import { syntaxErrors } from '../../catalog/syntax.js';
import type { Parameter } from '../../functions/parameters.js';
import { sqlString } from '../../quote.js';
import type { Columns } from '../../types/sql-type.js';
import { loadHere } from '../load-here.js';
import { examples, functionsOption } from '../options.js';

interface Item {
  readonly heading: string;
  readonly signature: string;
  readonly description?: string;
}

const HEADINGS = { SCALAR: 'Scalar functions', AGGREGATE: 'Aggregates', TABLE: 'Table functions' };

export function listCommand(): Command {
  return new Command('list')
    .summary('show what the files define')
    .description('Shows the signature and description of everything that the files define.')
    .addOption(functionsOption().makeOptionMandatory())
    .addHelpText('after', examples('vgi-worker list --functions functions.ts'))
    .action(async ({ functions }: { functions: string[] }) => {
      const { newest: registries } = (await loadHere(functions)).catalogs;
      const items = registries.flatMap((registry) =>
        [...itemsOf(registry), ...formatItems(registry)].map((item) =>
          registries.length > 1 ? { ...item, heading: `${item.heading} of ${registry}` } : item,
        ),
      );
      if (items.length === 0) throw new Error(`Nothing is defined in ${functions.join(', ')}. Is an export missing?`);
      const headings = [...new Set(items.map(({ heading }) => heading))];
      const sections = headings.map((heading) => [
        heading,
        ...items.filter((item) => item.heading === heading).flatMap(lines),
      ]);
      process.stdout.write(`${sections.map((section) => section.join('\n')).join('\n\n')}\n`);
      const errors: string[] = [];
      for (const schema of registries.flatMap((registry) => registry.schemas.map((name) => registry.schema(name)))) {
        // Making the listing throws whatever ATTACH would refuse.
        void schema.listing;
        errors.push(...(await syntaxErrors(schema)).values());
      }
      if (errors.length > 0) throw new Error(errors.join('\n'));
    });
}

function lines({ signature, description }: Item): string[] {
  return [`  ${signature}`, ...(description ? description.split('\n').map((line) => `      ${line}`) : [])];
}

function itemsOf(registry: Registry): Item[] {
  return registry.schemas.flatMap((schema) => {
    const prefix = schema === MAIN_SCHEMA ? '' : `${schema}.`;
    const { functions, overloads } = registry.schema(schema);
    const derived = [...functions.values()].flatMap((named) => derivedFrom(schema, named));
    const all = [...overloads, ...derived.flatMap((one) => ('overloads' in one ? one.overloads : []))];
    // The signatures that leave defaulted arguments out would only repeat the full one.
    const whole = all.filter((one) => one.parameters.length === one.definition.parameters.length);
    const shown = whole.filter(({ definition }) => !definition.spec.categories?.includes('internal'));
    const items = shown.map((overload) => ({
      heading: HEADINGS[kindOf(overload.definition)],
      signature: `${prefix}${overload.name}(${overload.parameters.map(spellParameter).join(', ')}) → ${spellResult(overload)}`,
      description: overload.definition.spec.description,
    }));
    const sorted = derived
      .filter((one) => 'entry' in one)
      .map(({ name }) => ({
        heading: HEADINGS.AGGREGATE,
        signature: `${prefix}${name}(…, key)`,
        description: 'Takes the rows of each group in order of key',
      }));
    return [...items, ...sorted, ...catalogItems(registry.schema(schema), prefix)];
  });
}

function formatItems({ formats }: Registry): Item[] {
  return [...formats].map(([name, { spec, parameters }]) => ({
    heading: 'COPY formats',
    signature: `${name}(${parameters.map(spellParameter).join(', ')})`,
    description: spec.description,
  }));
}

function catalogItems({ tables, findsTables, views, macros }: CatalogSchema, prefix: string): Item[] {
  return [
    ...(findsTables ? [{ heading: 'Tables', signature: `${prefix}…`, description: 'Found at run time' }] : []),
    ...[...tables.values()].map(({ name, columns, operations, spec }) => {
      const generated = Object.entries(spec.generated ?? {}).map(([column, { type }]) => [column, type]);
      const spelt = [...columns, ...generated].map((column) => column.join(' ')).join(', ');
      const writes = operations.length > 0 ? ` with ${operations.join(', ')}` : '';
      return { heading: 'Tables', signature: `${prefix}${name} (${spelt})${writes}`, description: spec.comment };
    }),
    ...[...views.values()].map(({ name, comment }) => ({
      heading: 'Views',
      signature: prefix + name,
      description: comment,
    })),
    ...[...macros.values()].map(({ name, parameters = [], defaults = {}, table, comment }) => {
      const spelt = parameters.map((one) => (one in defaults ? `${one} := ${spellValue(defaults[one])}` : one));
      const signature = `${prefix}${name}(${spelt.join(', ')})${table === undefined ? '' : ' → TABLE'}`;
      return { heading: 'Macros', signature, description: comment };
    }),
  ];
}

function spellParameter({ name, kind, type, columns, default: value }: Parameter): string {
  if (kind === 'table') return `${name} ${spellTable(columns)}`;
  const declared = `${name}${kind === 'named' ? ' :=' : ''} ${type}${kind === 'varargs' ? '...' : ''}`;
  return value === undefined ? declared : `${declared} DEFAULT ${spellValue(value)}`;
}

function spellValue(value: unknown): string {
  if (value === null) return 'NULL';
  if (typeof value === 'string') return sqlString(value);
  return typeof value === 'object' ? inspect(value, { breakLength: Number.POSITIVE_INFINITY }) : String(value);
}

function spellResult({ definition }: Overload): string {
  const { returns, columns } = definition.spec as { returns?: unknown; columns?: unknown };
  if (kindOf(definition) !== 'TABLE') return typeof returns === 'function' ? 'a type chosen at bind' : String(returns);
  if (columns === undefined) return "TABLE with the input's columns";
  return typeof columns === 'function' ? 'TABLE with columns chosen at bind' : spellTable(columns as Columns);
}

function spellTable(columns: Columns = {}): string {
  const list = Object.entries(columns).map(([name, type]) => `${name} ${type}`);
  return list.length > 0 ? `TABLE(${list.join(', ')})` : 'TABLE';
}
