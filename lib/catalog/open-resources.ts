import { attributed, describeError } from '../errors.js';
import type { Resource, Resources } from '../functions/resource.js';

/** The resources that one version of the author's code has opened in this process. */
export class OpenResources {
  private readonly values = new Map<Resource, Promise<unknown>>();
  private userCount = 0;
  private onUnused: (() => void) | undefined;

  /** @param previous those of the version before an edit, which may hold a port or a lock that these need */
  constructor(private readonly previous?: Promise<void>) {}

  /** Opens those that are not open yet, and gives their values by name. */
  async open(functionName: string, declared: Resources): Promise<Record<string, unknown>> {
    await this.previous;
    const entries = Object.entries(declared).map(async ([name, resource]) => {
      const value =
        this.values.get(resource) ?? attributed(`${functionName} (resource ${name})`, () => resource.spec.open());
      this.values.set(resource, value);
      value.catch(() => this.values.get(resource) === value && this.values.delete(resource));
      return [name, await value];
    });
    return Object.fromEntries(await Promise.all(entries));
  }

  /** Keeps an edit from closing the resources until the function that this returns is called. */
  hold(): () => void {
    this.userCount++;
    return () => {
      if (--this.userCount === 0) this.onUnused?.();
    };
  }

  /** Closes them after an edit. It waits for that only if no stream still holds them, since one may last for hours. */
  async retire(): Promise<void> {
    if (this.userCount === 0) return this.close();
    this.onUnused = () => void this.close();
  }

  /** Closes the latest first, since it may use the others. */
  async close(): Promise<void> {
    await this.previous;
    const opened = [...this.values].reverse();
    this.values.clear();
    for (const [{ spec }, opening] of opened) {
      const close = (value: unknown): Promise<unknown> => attributed('a resource (close)', () => spec.close?.(value));
      await opening.then(close, () => {}).catch((error) => console.error(`vgi-worker: ${describeError(error)}`));
    }
  }
}
