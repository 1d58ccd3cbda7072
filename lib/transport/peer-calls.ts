import { openSync, rmSync, writeSync } from 'node:fs';

/**
 * The calls that this process is working on for others, whether they were forwarded or came on borrowed pipes. DuckDB takes
 * it for idle meanwhile, and may discard it. So it keeps those peers' pids in a file, and the launcher spares it while one of
 * them lives.
 */
export class PeerCalls {
  private readonly pids: number[] = [];
  private file: number | undefined;
  /** Set once the process is ending. */
  private onNoneOpen: (() => void) | undefined;

  /** @param path is undefined if there is no launcher */
  constructor(private readonly path: string | undefined) {}

  /** Gives the function that ends the call, or undefined if this process is ending and must not begin it. */
  begin(pid: number): (() => void) | undefined {
    const { pids } = this;
    if (this.onNoneOpen) return undefined;
    pids.push(pid);
    this.write();
    return () => {
      pids.splice(pids.indexOf(pid), 1);
      this.write();
      if (pids.length === 0) this.onNoneOpen?.();
    };
  }

  /** For the end of the process. Begins no more calls, and settles when those that are open have ended. */
  finish(): Promise<void> {
    return new Promise((resolve) => {
      this.onNoneOpen = resolve;
      if (this.pids.length === 0) resolve();
    });
  }

  private write(): void {
    const { path } = this;
    if (!path) return;
    try {
      if (this.file === undefined) {
        this.file = openSync(path, 'wx', 0o600);
        process.once('exit', () => rmSync(path, { force: true }));
      }
      // What is left of a longer text lies past the first line, where the launcher does not read.
      writeSync(this.file, `${this.pids.join(' ')}\n`, 0);
    } catch {
      // The launcher may then end a long call, which fails its query.
    }
  }
}
