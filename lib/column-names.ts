/** Numbers the names that repeat in any letter case, as DuckDB does: a second `a` becomes `a_1`. */
export function distinctNames(names: readonly string[]): string[] {
  const given = new Set(names.map((name) => name.toLowerCase()));
  const seen = new Set<string>();
  return names.map((name) => {
    const isTaken = (other: string): boolean =>
      seen.has(other.toLowerCase()) || (other !== name && given.has(other.toLowerCase()));
    let distinct = name;
    for (let copy = 1; isTaken(distinct); copy++) distinct = `${name}_${copy}`;
    seen.add(distinct.toLowerCase());
    return distinct;
  });
}
