// The versions of a catalog's data and of its implementation, and how `ATTACH` chooses among them.

const partsOf = (version: string): number[] => version.split('.').map(Number);

export function requireVersion(option: string, version: unknown): void {
  if (typeof version === 'string' && /^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}$/.test(version)) return;
  throw new TypeError(`The option ${option} of catalog() must be a version of three numbers, such as '1.2.0'`);
}

/** Each version once. */
export function newestFirst(versions: readonly string[]): string[] {
  const difference = (a: string, b: string): number =>
    partsOf(b)
      .map((part, index) => part - (partsOf(a)[index] as number))
      .find(Boolean) ?? 0;
  return [...new Set(versions)].sort(difference);
}

/** The range that `vgi_catalogs()` shows for these versions, which are newest first. */
export function rangeOf(versions: readonly string[]): string | undefined {
  const [newest, older] = versions;
  return newest && older ? `>=${versions.at(-1)},<${Number.parseInt(newest, 10) + 1}.0.0` : newest;
}

/** The newest of the versions that satisfies the value of an option of `ATTACH`: an npm range, which may have commas. */
export async function chooseVersion(
  option: string,
  range: string | null,
  versions: readonly string[],
): Promise<string | undefined> {
  if (!range) return versions[0];
  const { default: maxSatisfying } = await import('semver/ranges/max-satisfying.js');
  const chosen = maxSatisfying(versions, range.replaceAll(',', ' '));
  if (chosen) return chosen;
  throw new Error(`Unsupported ${option} '${range}': this catalog has ${versions.join(', ') || 'no versions'}`);
}
