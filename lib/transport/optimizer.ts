// Node 20 optimizes a function after a few hundred calls. For the code that runs once in a batch, that takes over 100 ms of
// a core that DuckDB needs, and few queries are long enough to earn it back. Node 22 and later wait longer by themselves.

const DEFAULT_FLAGS = '--interrupt-budget=67584 --max-bytecode-size-for-early-opt=81';
/** A loop over rows still uses up this budget within a few batches. */
const LATE_FLAGS = '--interrupt-budget=500000 --max-bytecode-size-for-early-opt=0';

/**
 * Has V8 wait longer before it optimizes a function, until the function that this returns is called. That should be soon,
 * because cached bytecode, Node's own included, is valid only for the flags that it was made with.
 */
export function delayOptimization(): () => void {
  if (!process.version.startsWith('v20.')) return () => {};
  const { setFlagsFromString } = process.getBuiltinModule('node:v8');
  function restore(): void {
    process.off('exit', restore);
    setFlagsFromString(DEFAULT_FLAGS);
  }
  // Ahead of the listeners that save bytecode.
  process.prependListener('exit', restore);
  setFlagsFromString(LATE_FLAGS);
  return restore;
}
