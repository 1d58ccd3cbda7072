// Node resolves an `import` only from the module that makes it, so esbuild does it here, by Node's rules.
import { delimiter, dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type BuildOptions, build, type ImportKind, type Plugin } from 'esbuild';

export const NODE_RESOLUTION = {
  platform: 'node',
  conditions: ['module-sync', 'node-addons'],
  mainFields: ['main'],
  nodePaths: process.env.NODE_PATH?.split(delimiter),
} satisfies BuildOptions;

/** The file that Node would load for this specifier, if there is one. */
export async function resolveAsNode(
  specifier: string,
  importer: string,
  kind: ImportKind,
): Promise<string | undefined> {
  let path: string | undefined;
  const resolver: Plugin = {
    name: 'resolve',
    setup: (builder) =>
      builder.onStart(async () => {
        path = (await builder.resolve(specifier, { kind, resolveDir: dirname(importer) })).path || undefined;
      }),
  };
  await build({
    ...NODE_RESOLUTION,
    stdin: { contents: '' },
    absWorkingDir: '/',
    write: false,
    resolveExtensions: ['.js', '.json', '.node'],
    tsconfigRaw: {},
    logLevel: 'silent',
    plugins: [resolver],
  });
  return path;
}

const computed = new Map<string, string>();

/** Resolves a package's name that was not known until run time. */
export async function resolveComputed(specifier: string, importer: string): Promise<URL> {
  const key = JSON.stringify([specifier, importer]);
  const path = computed.get(key) ?? (await resolveAsNode(specifier, importer, 'dynamic-import'));
  if (!path) {
    const error = new Error(`Cannot find package '${specifier}' imported from ${importer}`);
    throw Object.assign(error, { code: 'ERR_MODULE_NOT_FOUND' });
  }
  computed.set(key, path);
  return pathToFileURL(path);
}
