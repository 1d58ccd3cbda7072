// Node 20 optimizes a function after a few hundred calls. For the code that runs once in a batch, that takes over 100 ms of
// a core that DuckDB needs, and few queries are long enough to earn it back. Node 22 and later wait longer by themselves.

const DEFAULT_FLAGS = '--interrupt-budget=67584 --max-bytecode-size-for-early-opt=81';
/** A loop over rows still uses up this budget within a few batches. */
const LATE_FLAGS = '--interrupt-budget=500000 --max-bytecode-size-for-early-opt=0';
/** An aggregate's calls are not among these, because it makes enough of them to gain from optimized code. */
const DELAYED_KINDS = ['batch', 'table_buffering_process'];
/** By now the code for the work has been loaded. */
const LONG_RUN = 16;

let run = { kind: '', length: 0 };

/**
 * Has V8 wait longer before it optimizes a function, but only during a long run of one kind of work. Cached bytecode, Node's
 * own included, is valid only under the flags that it was made with.
 */
export function delayOptimization(kind: string): void {
  if (kind !== run.kind) {
    if (run.length >= LONG_RUN) restoreFlags();
    run = { kind, length: 0 };
  }
  if (!DELAYED_KINDS.includes(kind) || ++run.length !== LONG_RUN) return;
  // Ahead of the listeners that save bytecode.
  process.prependListener('exit', restoreFlags);
  setFlags(LATE_FLAGS);
}

function restoreFlags(): void {
  process.off('exit', restoreFlags);
  setFlags(DEFAULT_FLAGS);
}

function setFlags(flags: string): void {
  if (process.version.startsWith('v20.')) process.getBuiltinModule('node:v8').setFlagsFromString(flags);
}
