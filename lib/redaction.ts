// Keeps secrets, and characters that would drive a terminal, out of what a process prints.

/** Shorter values, such as a region's `eu`, would blank out ordinary words. */
const SHORTEST_SECRET = 4;
/** A server meets new secrets for as long as it runs. Each bind renews its own, so those in use are the last to go. */
const MAX_SECRETS = 1024;
/** The size of a regular expression is limited, so a longer secret is looked for in pieces. */
const LONGEST_PIECE = 256;
const NAMED_ESCAPES: Readonly<Record<string, string>> = { '\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f' };

interface Spelling {
  readonly length: number;
  readonly pattern: RegExp | string;
}

/** The least recently used first. Spellings are worked out when there is first some text to check. */
const secrets = new Map<string, readonly Spelling[] | undefined>();
let longestFirst: Spelling[] | undefined;
let redactsOutput = false;

/** Extends {@link keepSecret} to `process.stdout` and `process.stderr`. For a process of our own, before it has secrets. */
export function redactOutput(): void {
  redactsOutput = true;
}

/** From now on, keeps `value` out of this process's errors and logs. */
export function keepSecret(value: string): void {
  if (value.length < SHORTEST_SECRET) return;
  if (secrets.size === 0 && redactsOutput) filterOutput(redact);
  const spellings = secrets.get(value);
  if (!secrets.delete(value)) longestFirst = undefined;
  secrets.set(value, spellings);
  if (secrets.size > MAX_SECRETS) secrets.delete(secrets.keys().next().value as string);
}

export function redact(text: string): string {
  if (!longestFirst) {
    for (const [value, spellings] of secrets) if (!spellings) secrets.set(value, spellingsOf(value));
    longestFirst = [...secrets.values()].flatMap((spellings) => spellings ?? []).sort((a, b) => b.length - a.length);
  }
  return longestFirst.reduce((rest, { pattern }) => rest.replaceAll(pattern, '[secret]'), text);
}

/** Writes control characters as `\x1b`, except for tabs and line feeds. */
export function escapeControls(text: string): string {
  return text.replace(/[^\P{Cc}\t\n]/gu, (char) => `\\x${hex(char.charCodeAt(0), 2)}`);
}

/** From now on, passes whatever is written to `process.stdout` and `process.stderr` through `filter`. */
export function filterOutput(filter: (text: string) => string): void {
  for (const stream of [process.stdout, process.stderr]) {
    const write = stream.write.bind(stream) as (...parts: unknown[]) => boolean;
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
      const text = typeof chunk === 'string' ? chunk : Buffer.from(chunk).toString();
      const filtered = filter(text);
      return write(filtered === text ? chunk : filtered, ...rest);
    };
  }
}

function spellingsOf(value: string): Spelling[] {
  // The console breaks a key of several lines into one string for each.
  const texts = new Set([value, ...value.split(/\r?\n/).filter((line) => line.length >= SHORTEST_SECRET)]);
  const bytes = Buffer.from(value);
  const encoded = [...base64Spellings(bytes), bytes.toString('hex'), bytes.toString('hex').toUpperCase()];
  return [
    ...[...texts].flatMap(pieces).map((characters) => ({
      length: characters.length,
      pattern: new RegExp(characters.map(anyEscapeOf).join(''), 'g'),
    })),
    ...encoded.map((pattern) => ({ length: value.length, pattern })),
  ];
}

/** The characters of `text`, in runs of nearly equal length. */
function pieces(text: string): string[][] {
  const characters = [...text];
  const count = Math.ceil(characters.length / LONGEST_PIECE);
  const cut = (index: number): number => Math.round((index * characters.length) / count);
  return Array.from({ length: count }, (_, index) => characters.slice(cut(index), cut(index + 1)));
}

/** A pattern for one character as URLs, forms, JSON, JavaScript, SQL, CSV and HTML may write it. They differ in what they escape. */
function anyEscapeOf(char: string): string {
  if (/[A-Za-z0-9]/.test(char)) return char;
  const units = char.split('').map((unit) => hex(unit.charCodeAt(0), 4));
  const literal = units.map((unit) => `\\u${unit}`).join('');
  const eitherCase = (digits: string): string =>
    digits.replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`);
  const backslashes = '\\\\{1,2}';
  const forms = [
    [...Buffer.from(char)].map((byte) => `%(?:25)?${eitherCase(hex(byte, 2))}`).join(''),
    units.map((unit) => `${backslashes}(?:u${eitherCase(unit)}|x${eitherCase(unit.slice(2))})`).join(''),
    '&#?\\w{2,8};',
    `\\\\{0,3}${literal}`,
  ];
  if (char === ' ') forms.push('\\+');
  if (char === "'" || char === '"') forms.push(literal + literal);
  if (NAMED_ESCAPES[char]) forms.push(backslashes + NAMED_ESCAPES[char]);
  return `(?:${forms.join('|')})`;
}

/** Base64 takes three bytes at a time, so after a prefix such as `user:` a secret has one of three spellings. */
function base64Spellings(bytes: Buffer): string[] {
  const spellings = [0, 1, 2].flatMap((skipped) => {
    const groups = bytes.subarray(skipped, bytes.length - ((bytes.length - skipped) % 3));
    return groups.length < SHORTEST_SECRET ? [] : [groups.toString('base64'), groups.toString('base64url')];
  });
  return [...new Set([bytes.toString('base64'), ...spellings])];
}

function hex(code: number, digits: number): string {
  return code.toString(16).padStart(digits, '0');
}
