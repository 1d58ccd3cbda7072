import { sqlString } from '../../quote.js';
import { mistake, type Place, unknownName } from '../mistake.js';
import type { Setting } from './setting.js';

const NUMBER = /^-?\d*\.?\d+$/;

/** A pipeline's parameters. A value is only ever written into SQL as one literal, of its default's type. */
export class Params {
  private readonly literals = new Map<string, string | undefined>();

  constructor(defaults: readonly Setting[], given: ReadonlyMap<string, string>) {
    const names = defaults.map(({ name }) => name);
    for (const name of given.keys()) {
      if (!names.includes(name)) throw mistake(`--param: ${unknownName('parameter', name, names)}`);
    }
    for (const setting of defaults) {
      const { name } = setting;
      if (!/^[a-z_]\w*$/i.test(name))
        throw setting.mistake(`name a parameter with letters, digits and _, not "${name}"`);
      const text = given.get(name);
      if (text !== undefined) this.literals.set(name, givenLiteral(setting, text));
      else this.literals.set(name, setting.value() === null ? undefined : literal(setting));
    }
  }

  /** The SQL for `$name`. */
  literal(name: string, place: Place): string {
    if (!this.literals.has(name)) throw place.mistake(unknownName('parameter', name, [...this.literals.keys()]));
    const value = this.literals.get(name);
    if (value === undefined)
      throw place.mistake(`$${name} has no default. Give it one, or run with --param ${name}=VALUE`);
    return value;
  }
}

/** A YAML value, or a list of them, as a SQL literal. */
export function literal(setting: Setting): string {
  if (setting.isList) return `[${setting.items().map(literal).join(', ')}]`;
  const value = setting.value();
  if (typeof value === 'boolean' || value === null) return String(value).toUpperCase();
  if (typeof value !== 'number') return sqlString(setting.text());
  // As written, which keeps every digit.
  return NUMBER.test(setting.text()) ? setting.text() : `'${value}'::DOUBLE`;
}

function givenLiteral(fallback: Setting, text: string): string {
  const type = typeof fallback.value();
  if (type !== 'number' && type !== 'boolean') return sqlString(text);
  if ((type === 'number' ? NUMBER : /^(true|false)$/i).test(text)) return text;
  const expected = type === 'number' ? 'a number' : 'true or false';
  throw mistake(`--param: ${fallback.name} must be ${expected}, as its default is, and not ${JSON.stringify(text)}`);
}
