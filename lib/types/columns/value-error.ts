import { WorkerError } from '../../../protocol/errors.js';
import type { SqlType } from '../sql-type.js';
import { describeValue } from '../values/describe.js';

/** A `bad_value` that keeps its path inside a nested value. The caller adds the function and the column. */
export class ValueError extends WorkerError {
  constructor(
    private readonly problem: string,
    private readonly path = '',
  ) {
    super('bad_value', path ? `${problem} (at ${path})` : problem);
  }

  /** `reason` completes a sentence about the value, as in `which is out of range`. */
  static expected(type: SqlType, value: unknown, reason?: string): ValueError {
    return new ValueError(`expected ${type} but got ${describeValue(value)}${reason ? `, ${reason}` : ''}`);
  }

  /** Adds a step such as `[2]` or `.name` to the front of a ValueError's path. Other errors pass through. */
  static within(step: string, error: unknown): unknown {
    return error instanceof ValueError ? new ValueError(error.problem, step + error.path) : error;
  }
}
