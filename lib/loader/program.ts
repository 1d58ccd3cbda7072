import type { SourceFile } from './source-files.js';

/** The author's script files and their local imports, compiled into the body of one async function. */
export interface Program {
  readonly entries: readonly { readonly path: string; readonly isCommonJs: boolean }[];
  readonly sources: readonly SourceFile[];
  /** What the code imports from outside itself, by position. Node resolves these each time that it runs. */
  readonly dependencies: readonly Dependency[];
  /** Runs with `HOST` and `require` in scope, and sets `HOST.namespaces` to the exports of each entry. */
  readonly code: string;
  /** As JSON text, which is parsed only when a stack trace is read. Its sources are relative to the root directory. */
  readonly sourceMap: string;
}

export interface Dependency {
  readonly specifier: string;
  readonly importer: string;
  /** Reached by `require()`, so it must be there without an `await`. */
  readonly isRequired: boolean;
}

export const HOST = '__vgiHost';

/** In compiled code, a dependency's specifier is this followed by its position. */
export const DEPENDENCY_PREFIX = 'vgi-dependency:';

/** Changes whenever a cached program would no longer run as it should. */
export const PROGRAM_FORMAT = 1;
