// Forwarding a cheap call costs more than serving it. So a peer lends its pipes to the owner, which then answers DuckDB
// itself. docs/state.md has the rules.
import type { Socket } from 'node:net';
import type { Call } from '../../../protocol/call.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import type { Loan, LoanTerms, Pipes } from '../../../protocol/pipes.js';
import { type Link, sendOutcome, type Task } from './link.js';
import { hasSlowWork } from './pacing.js';

/** How many calls a peer forwards before it offers its pipes. The wait doubles after each loan that was not worthwhile. */
const CALLS_BEFORE_OFFER = 4;
/** A loan that serves fewer calls has cost more than it saved. */
const WORTHWHILE_COUNT = 2;

/** A peer's side, for one execution. */
export class Lender {
  private wait = CALLS_BEFORE_OFFER;
  private forwardedCount = 0;

  /** Counts a call that has been forwarded, and says whether the next offer is due. */
  countCall(): boolean {
    return ++this.forwardedCount >= this.wait;
  }

  /** Settles once the owner has taken the offer up or turned it down. DuckDB must have no reply to `call` until then. */
  async offer(link: Link, call: Call): Promise<void> {
    let offered: ReturnType<Link['lend']> | undefined;
    this.forwardedCount = 0;
    this.wait *= 2;
    call.pipes?.lend(async (address) => {
      offered = link.lend(address, call);
      const loan = await offered;
      if (!loan) return NO_BYTES;
      const returned = await loan.ended;
      if (returned && returned.count >= WORTHWHILE_COUNT) this.wait = CALLS_BEFORE_OFFER;
      return returned && (returned.body ?? NO_BYTES);
    });
    await offered;
  }
}

/** The pipes that this process has borrowed, for any of the executions that it owns. */
export class Borrower {
  /** Each loan's promise settles when its lender has been told of its end. */
  private readonly loans = new Map<Loan, Promise<void>>();
  private refusalCount = 0;

  constructor(private readonly terms: LoanTerms) {}

  /** To the peer, an offer that is turned down is a loan that ends at once. */
  borrow(peer: Socket, { address, endNumber }: Task & { kind: 'borrow' }, pipes: Pipes | undefined): void {
    const loan = this.refusalCount === 0 && !hasSlowWork() && pipes?.borrow(address, this.terms);
    if (!loan) return void sendOutcome(peer, endNumber, { count: 0 });
    const abandon = (): void => loan.abandon();
    peer.once('end', abandon).once('close', abandon);
    const returned = loan.ended.then(async ({ servedCount, unanswered }) => {
      peer.off('end', abandon).off('close', abandon);
      await sendOutcome(peer, endNumber, { count: servedCount, body: unanswered });
      this.loans.delete(loan);
    });
    this.loans.set(loan, returned);
  }

  /** Gives all pipes back, and takes none until `work` is done. */
  async withoutLoans<Result>(work: () => Promise<Result>): Promise<Result> {
    this.refusalCount++;
    try {
      for (const loan of this.loans.keys()) loan.end();
      if (this.loans.size > 0) await Promise.all(this.loans.values());
      return await work();
    } finally {
      this.refusalCount--;
    }
  }
}
