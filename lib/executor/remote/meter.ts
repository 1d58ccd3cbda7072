/** What `--profile` shows of one batch's remote calls. Time counts as waiting while none of them is in flight. */
export class Meter {
  private counts = { hits: 0, requests: 0, retries: 0, waiting: 0 };
  private inFlight = 0;
  private idleSince = 0;

  start(): void {
    this.counts = { hits: 0, requests: 0, retries: 0, waiting: 0 };
    this.idleSince = performance.now();
  }

  countHits(count: number): void {
    this.counts.hits += count;
  }

  async request<Result>(isRetry: boolean, send: () => Promise<Result>): Promise<Result> {
    this.counts.requests++;
    if (isRetry) this.counts.retries++;
    if (this.inFlight++ === 0) this.counts.waiting += performance.now() - this.idleSince;
    try {
      return await send();
    } finally {
      if (--this.inFlight === 0) this.idleSince = performance.now();
    }
  }

  read(): Record<string, number> {
    return { ...this.counts, waiting: this.counts.waiting + performance.now() - this.idleSince };
  }
}
