// Row loops are generated for each call site. With its own code, a loop has fixed property names and a single
// callback, so V8 can inline the callback and never allocate the row object. Only names enter the source, as JSON.

/** A key for an object literal. `__proto__` must be computed, or it would set the prototype. */
export function literalKey(name: string): string {
  return name === '__proto__' ? '["__proto__"]' : JSON.stringify(name);
}

export function compile<F>(parameters: string, body: string): F {
  return new Function(parameters, `'use strict';\n${body}`) as F;
}
