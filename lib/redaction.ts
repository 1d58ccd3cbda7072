/** Shorter values, such as a region's `eu`, would blank out ordinary words. */
const SHORTEST_SECRET = 4;

const secretValues = new Set<string>();

/** From now on, keeps `value` out of every error and log that this process writes. */
export function keepSecret(value: string): void {
  if (value.length >= SHORTEST_SECRET) secretValues.add(value).add(encodeURIComponent(value));
}

export function redact(text: string): string {
  const longestFirst = [...secretValues].sort((a, b) => b.length - a.length);
  return longestFirst.reduce((rest, value) => rest.replaceAll(value, '[secret]'), text);
}
