import { quotedFailure } from '../../protocol/failure.js';
import { describeError } from '../errors.js';
import { escapeControls } from '../redaction.js';

/** An error as the command line prints it: without the wrapping that the extension and DuckDB's client add. */
export function errorMessage(error: unknown): string {
  const text = describeError(error);
  return escapeControls(quotedFailure(text) ?? text)
    .replace(/^Failed to extract statements: /, '')
    .replace(/^(Invalid Input Error: )?VGI Worker Exception: /, '')
    .replace(/\s*\[worker: .*\]/, '')
    .replace(/\n+LINE \d+: (COPY \(SELECT|\.\.\..* AS result\().*\n *\^/, '')
    .trimEnd();
}
