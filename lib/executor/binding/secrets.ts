import type { ReplyOf } from '../../../protocol/service.js';
import type { Secret, Secrets } from '../../functions/environment.js';
import { keepSecret } from '../../redaction.js';
import { byLowerCaseName, type Cell, cellValue, recordCells, structCells } from '../../types/columns/cells.js';
import { VARCHAR } from '../../types/sql-type.js';

/** The fields of a bind's reply that make DuckDB bind again, with these secrets. */
export function secretLookups(declared: Secrets = {}): Omit<ReplyOf<'bind'>, 'output_schema'> {
  const secrets = Object.values(declared);
  return {
    lookup_secret_types: secrets.map(({ type }) => type),
    lookup_scopes: secrets.map(({ scope }) => scope ?? ''),
    lookup_names: secrets.map(({ name }) => name ?? ''),
  };
}

export function readSecrets(declared: Secrets, record: Uint8Array | null, where: string): Record<string, unknown> {
  const found = [...recordCells(record).values()].map((cell) => byLowerCaseName(structCells(cell)));
  return Object.fromEntries(
    Object.entries(declared).map(([name, secret]) => {
      const cells = bestMatch(secret, found);
      if (cells) return [name, readFields(secret, cells, where)];
      if (secret.optional) return [name, undefined];
      throw new Error(
        `it needs a secret: CREATE SECRET ${secret.name ? `${secret.name} ` : ''}(TYPE ${secret.type}, …)`,
      );
    }),
  );
}

/** Matches arrive together, named after the secret and not the request, so DuckDB's choice is made again here. */
function bestMatch(secret: Secret, found: readonly Map<string, Cell>[]): Map<string, Cell> | undefined {
  const text = (cells: Map<string, Cell>, name: string): string => {
    const cell = cells.get(name);
    return String((cell && cellValue(cell, VARCHAR, 'a secret')) ?? '');
  };
  const ofType = found.filter((cells) => text(cells, 'type').toLowerCase() === secret.type);
  if (secret.name) return ofType.find((cells) => text(cells, 'name').toLowerCase() === secret.name?.toLowerCase());
  const closeness = (cells: Map<string, Cell>): number =>
    Math.max(
      ...text(cells, 'scope')
        .split('\n')
        .map((prefix) => ((secret.scope ?? '').startsWith(prefix) ? prefix.length : -1)),
    );
  return ofType.filter((cells) => closeness(cells) >= 0).sort((a, b) => closeness(b) - closeness(a))[0];
}

function readFields(
  { type, fields }: Secret,
  cells: ReadonlyMap<string, Cell>,
  where: string,
): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(fields).map(([name, fieldType]) => {
      const cell = cells.get(name.toLowerCase());
      const value = cell ? cellValue(cell, fieldType, `${where}, field ${name} of the ${type} secret`) : null;
      keepStringsSecret(value);
      return [name, value];
    }),
  );
}

function keepStringsSecret(value: unknown): void {
  if (typeof value === 'string') keepSecret(value);
  else if (value instanceof Map) value.forEach(keepStringsSecret);
  else if (typeof value === 'object' && value !== null) Object.values(value).forEach(keepStringsSecret);
}
