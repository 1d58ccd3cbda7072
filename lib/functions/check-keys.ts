/** What an option must be: a `typeof`, one of some values, or anything. */
export type Expectation = 'function' | 'boolean' | 'string' | 'object' | 'count' | 'any' | readonly string[];

export function checkKeys(subject: string, spec: object, expectations: Readonly<Record<string, Expectation>>): void {
  for (const [option, value] of Object.entries(spec)) {
    const expected = Object.hasOwn(expectations, option) ? expectations[option] : undefined;
    if (!expected) {
      throw new TypeError(`${subject} has no option ${option}. It takes ${Object.keys(expectations).join(', ')}`);
    }
    const wanted = value === undefined ? undefined : unmet(expected, value);
    if (wanted) throw new TypeError(`The option ${option} of ${subject} must be ${wanted}`);
  }
}

function unmet(expected: Expectation, value: unknown): string | false {
  if (expected === 'any') return false;
  if (expected === 'count') return !(Number.isInteger(value) && (value as number) > 0) && 'a whole number above 0';
  if (typeof expected === 'string')
    return typeof value !== expected && `${expected === 'object' ? 'an' : 'a'} ${expected}`;
  return !expected.includes(value as string) && `one of '${expected.join("', '")}'`;
}
