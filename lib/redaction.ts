/** Shorter values, such as a region's `eu`, would blank out ordinary words. */
const SHORTEST_SECRET = 4;
/** A server meets new secrets for as long as it runs. Each bind renews its own, so those in use are the last to go. */
const MAX_SPELLINGS = 4096;

/** The least recently used first. */
const spellings = new Set<string>();
let longestFirst: string[] | undefined;

/** From now on, keeps `value` out of this process's errors, logs and console output. */
export function keepSecret(value: string): void {
  if (value.length < SHORTEST_SECRET) return;
  if (spellings.size === 0) for (const stream of [process.stdout, process.stderr]) redactWrites(stream);
  // As it stands in a URL, in JSON, and on each line of a key that the console has broken up.
  const lines = value.split(/\r?\n/).filter((line) => line.length >= SHORTEST_SECRET);
  for (const spelling of [value, encodeURIComponent(value), JSON.stringify(value).slice(1, -1), ...lines]) {
    if (!spellings.delete(spelling)) longestFirst = undefined;
    spellings.add(spelling);
  }
  for (const oldest of spellings) {
    if (spellings.size <= MAX_SPELLINGS) break;
    spellings.delete(oldest);
  }
}

export function redact(text: string): string {
  longestFirst ??= [...spellings].sort((a, b) => b.length - a.length);
  return longestFirst.reduce((rest, value) => rest.replaceAll(value, '[secret]'), text);
}

function redactWrites(stream: NodeJS.WriteStream): void {
  const write = stream.write.bind(stream) as (...parts: unknown[]) => boolean;
  stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    const text = typeof chunk === 'string' ? chunk : Buffer.from(chunk).toString();
    const redacted = redact(text);
    return write(redacted === text ? chunk : redacted, ...rest);
  };
}
