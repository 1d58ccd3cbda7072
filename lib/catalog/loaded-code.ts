/** One file given to `--functions`. */
export interface LoadedModule {
  readonly path: string;
  readonly exports: Readonly<Record<string, unknown>>;
}

export interface LoadedCode {
  /** A positive safe integer that is equal in every process that loaded the same source, and changes with an edit. */
  readonly version: number;
  readonly modules: readonly LoadedModule[];
}

/** Gives the author's code as it now stands: the same object until a file changes. Rejects if a file does not load. */
export type CodeSource = () => Promise<LoadedCode>;

/** What the process that serves the code wants to be told. */
export interface Host {
  /** Whether `ctx.log` writes to stderr, and not to `duckdb_logs`. */
  readonly logsToStderr?: boolean;
  /** Set by `vgi-worker/testing`, whose made-up results must stay out of memos. */
  readonly isTest?: boolean;
  /** Set in a process that serves over HTTP. `COPY` may reach only the files in `copyDirectory`, an absolute path. */
  readonly server?: { readonly copyDirectory?: string };
  /** Set while profiling. It adds amounts to a function's counters. */
  readonly profile?: (functionName: string, counts: Readonly<Record<string, number>>, alias?: string) => void;
}
