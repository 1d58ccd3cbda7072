// A process that would only pass its client's calls on to another can lend that one its pipes instead. The borrower then
// reads the requests and writes the replies, until it meets a request that it does not want.
import type { Request } from './request.js';

/** How another process of the same user finds the pipes. */
export interface PipeAddress {
  readonly pid: number;
  readonly input: PipeEnd;
  readonly output: PipeEnd;
}

export interface PipeEnd {
  readonly descriptor: number;
  readonly inode: number;
}

/** This process's pipes to its client, and its means to serve those of others. */
export interface Pipes {
  /**
   * Stops reading, and lets `lend` pass the address on. Call it only while the client is waiting for a reply. It does
   * nothing where pipes cannot be lent.
   * @param lend settles at the end of the loan, with the bytes that the borrower read and did not answer. If it gives
   *   undefined, the borrower has died, maybe with a request. This process then ends, so that the client asks again.
   */
  lend(lend: (address: PipeAddress) => Promise<Uint8Array | undefined>): void;
  /** Gives undefined if the pipes cannot be opened. */
  borrow(address: PipeAddress, terms: LoanTerms): Loan | undefined;
  /**
   * Keeps this process, which its own client takes for idle, alive for a call that another has forwarded. Gives the function
   * that ends that, or undefined if this process is already ending.
   */
  beginCallFor(pid: number): (() => void) | undefined;
}

export interface LoanTerms {
  /** Only a request with a single reply may be accepted. The first that is not ends the loan. */
  accepts(request: Request): boolean;
  /** The client may not get the reply to a call that has had its effect, and would then send it again. */
  onReplyLost(request: Request): void;
}

export interface Loan {
  /** Settles once the pipes are closed here, which also happens when they go unused. */
  readonly ended: Promise<{ readonly unanswered: Uint8Array; readonly servedCount: number }>;
  /** Ends the loan when no call is open. */
  end(): void;
  /** Ends it at once, because the lender has gone. */
  abandon(): void;
}
