import { SourceMap } from 'node:module';
import { resolve } from 'node:path';

/** Source maps by the name of the compiled code, as text until first used. */
const sourceMaps = new Map<string, string | SourceMap>();

/** Lines that the wrapping function puts above the compiled code. */
const WRAPPER_LINES = 1;

/** Makes stack traces show the author's files and lines in place of the compiled code that runs under this name. */
export function mapStackTraces(filename: string, sourceMap: string): void {
  if (sourceMaps.size === 0) {
    const format = Error.prepareStackTrace;
    Error.prepareStackTrace = (error, sites) => {
      const stack: unknown = format(error, sites);
      return typeof stack === 'string' ? sites.reduce(withOriginalPosition, stack) : stack;
    };
  }
  sourceMaps.set(filename, sourceMap);
}

function withOriginalPosition(stack: string, site: NodeJS.CallSite): string {
  const filename = site.getFileName() ?? '';
  let sourceMap = sourceMaps.get(filename);
  if (!sourceMap) return stack;
  if (typeof sourceMap === 'string') {
    sourceMap = new SourceMap(JSON.parse(sourceMap));
    sourceMaps.set(filename, sourceMap);
  }
  const line = site.getLineNumber() ?? 0;
  const column = site.getColumnNumber() ?? 0;
  const entry = sourceMap.findEntry(line - 1 - WRAPPER_LINES, column - 1);
  if (!('originalSource' in entry)) return stack;
  const file = resolve('/', decodeURIComponent(entry.originalSource));
  const original = `${file}:${entry.originalLine + 1}:${entry.originalColumn + 1}`;
  return stack.replace(`${filename}:${line}:${column}`, () => original);
}
