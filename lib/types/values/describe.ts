import { inspect } from 'node:util';
import { redact } from '../../redaction.js';
import { ExactValue } from './exact-value.js';

const MAX_LENGTH = 80;

function preview(value: unknown): string {
  const text = inspect(value, {
    depth: 1,
    breakLength: Infinity,
    compact: true,
    maxArrayLength: 6,
    maxStringLength: 10_000,
  });
  // Before the cut, which would leave a piece of a secret that nothing recognises.
  const line = redact(text).split('\n', 1)[0] ?? '';
  return line.length > MAX_LENGTH ? `${line.slice(0, MAX_LENGTH).toWellFormed()}…` : line;
}

/** The value alone, shortened. */
export function shortValue(value: unknown): string {
  return value instanceof ExactValue ? String(value) : preview(value);
}

/** A short phrase for an error message, such as `the string 'x'`. */
export function describeValue(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (typeof value === 'function') return 'a function';
  if (typeof value !== 'object') return `the ${typeof value} ${preview(value)}`;
  if (value instanceof ExactValue) return `the ${value[Symbol.toStringTag]} ${value}`;
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'an invalid Date' : `the Date ${preview(value)}`;
  if (value instanceof Promise) return 'a Promise';
  return `the ${Array.isArray(value) ? 'array' : 'object'} ${preview(value)}`;
}
