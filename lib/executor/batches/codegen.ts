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

/**
 * As {@link compile}, for a loop that calls the callbacks of `spec`. Its later queries get the same, warm, function.
 * `body` sees `spec` as a constant. If it were a parameter, V8 would check the callback and box the numbers of each row.
 */
export function compileFor<F>(spec: object, parameters: string, body: string): F {
  const known = compiled.get(spec) ?? new Map<string, unknown>();
  compiled.set(spec, known);
  if (!known.has(body)) {
    // V8 would share one function between equal sources, and it could then inline neither callback.
    const source = `const spec = given; return (${parameters}) => { ${body} }; // ${compiledCount++}`;
    known.set(body, compile<(given: object) => F>('given', source)(spec));
  }
  return known.get(body) as F;
}
