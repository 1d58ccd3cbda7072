// Row loops are generated for each call site. With its own code, a loop has fixed property names and a single
// callback, so V8 can inline the callback and never allocate the row object. Only names enter the source, as JSON.

/** A key for an object literal. `__proto__` must be computed, or it would set the prototype. */
export function literalKey(name: string): string {
  return name === '__proto__' ? '["__proto__"]' : JSON.stringify(name);
}

export function compile<F>(parameters: string, body: string): F {
  return new Function(parameters, `'use strict';\n${body}`) as F;
}

const compiled = new WeakMap<object, Map<string, unknown>>();
let compiledCount = 0;

/** As {@link compile}, for a loop that calls the callbacks of `spec`. Its later queries get the same, warm, function. */
export function compileFor<F>(spec: object, parameters: string, body: string): F {
  const known = compiled.get(spec) ?? new Map<string, unknown>();
  compiled.set(spec, known);
  // V8 would share one function between equal sources, and it could then inline neither callback.
  if (!known.has(body)) known.set(body, compile(parameters, `${body} // ${compiledCount++}`));
  return known.get(body) as F;
}
