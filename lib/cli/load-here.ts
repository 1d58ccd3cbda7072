import { Console } from 'node:console';
import { Catalogs } from '../catalog/catalogs.js';
import type { LoadedCode } from '../catalog/loaded-code.js';
import { codeSource } from '../loader/code-source.js';

/** Loads an author's files into a command's own process. From then on `console` writes to stderr, clear of the result. */
export async function loadHere(functions: readonly string[]): Promise<{ code: LoadedCode; catalogs: Catalogs }> {
  globalThis.console = new Console(process.stderr);
  const code = await codeSource(functions)();
  return { code, catalogs: new Catalogs(code) };
}
