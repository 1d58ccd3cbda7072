// Passing a request through the supervisor takes two fifths of a cheap function's speed. So a connection that has a
// process to itself is lent to that process, which then reads the requests and writes the replies. See `borrower.ts`.
//
// The loan is recalled before the process is given anything else, so no connection waits on another's blocking call.
// If the process dies, the connection is closed. DuckDB never takes that for an answer: it sends the request again, and
// is then told that the owner has gone.
import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { type Admission, credentialsOf } from './authentication.js';
import { IDLE_MS, type LoanReport, type LoanTerms } from './borrower.js';
import { userOf } from './job.js';
import { KEEP_ALIVE_MS, type Served } from './responder.js';
import type { Member, Routed, Router } from './router.js';

/** A process's copy of the terms is at most this old. */
const LONGEST_LOAN_MS = 1000;
/** A loan that serves fewer requests has cost more than it saved. */
const WORTHWHILE_COUNT = 4;
/** How many requests the supervisor relays before it lends a connection. */
const WAIT = { atFirst: 8, afterAnotherCaller: 3, afterGoodLoan: 1, afterPoorLoan: 32 };
/** The extension's timeout is a second at least, so no repeat arrives sooner than this after the call before it. */
const EARLIEST_REPEAT_MS = 900;

export class Lender {
  /** How to recall each process's loan. */
  private readonly recalls = new Map<Member, () => void>();
  /** The requests that are still to be relayed, which are endless while the connection is lent. */
  private readonly waits = new WeakMap<Socket, number>();
  private readonly lastCallers = new WeakMap<Member, Socket>();

  constructor(
    private readonly router: Router,
    private readonly onServed: (served: Served) => void,
  ) {}

  recallFrom(member: Member): void {
    this.recalls.get(member)?.();
  }

  /** Call this just before the reply is written, when the client cannot be sending. */
  consider(response: ServerResponse, routed: Routed, admission: Admission): void {
    const { member, job, hasMoreTurns = false } = routed;
    const { socket, headers } = response.req;
    if (!member) return;
    const isAlone = this.router.isAlone(socket) && this.recalls.size === 0;
    const isShared = this.lastCallers.get(member) !== socket;
    const wait = Math.max((this.waits.get(socket) ?? WAIT.atFirst) - 1, isShared ? WAIT.afterAnotherCaller : 0);
    this.lastCallers.set(member, socket);
    this.waits.set(socket, wait);
    if (wait > 0 || !member.isIdle || !response.shouldKeepAlive) return;

    socket.pause();
    response.once('close', () => {
      const isFree = member.isIdle && this.router.pool.find(member.serial) === member;
      if (!isFree || !socket.writable || !socket.isPaused()) return void socket.resume();
      this.lend(socket, member, userOf(job), {
        auth: admission.auth,
        credentials: credentialsOf(headers),
        validUntil: Math.min(admission.validUntil, Date.now() + LONGEST_LOAN_MS),
        secret: this.router.secret.toString('base64'),
        isAlone,
        isPlanning: !hasMoreTurns,
      });
    });
  }

  private lend(socket: Socket, member: Member, user: string, terms: LoanTerms): void {
    const { router, recalls, waits } = this;
    const { bytesRead } = socket;
    let servedCount = 0;
    let servedAt = performance.now();

    const recall = (): void => void (recalls.delete(member) && loan.say('recall'));
    const idleTimer = setTimeout(recall, IDLE_MS);
    const end = (): void => {
      clearTimeout(idleTimer);
      recalls.delete(member);
      waits.set(socket, servedCount < WORTHWHILE_COUNT ? WAIT.afterPoorLoan : WAIT.afterGoodLoan);
    };
    const loan = member.converse({
      onAnswer: (answer, unanswered) => {
        const report = answer as LoanReport;
        if (report.kind === 'served') {
          servedCount++;
          servedAt = performance.now();
          idleTimer.refresh();
          router.noteAnswer(member, report, report.hasMoreTurns);
          return this.onServed(report.served);
        }
        end();
        if (report.kind === 'closed') return void socket.destroy();
        if (unanswered.length > 0) socket.unshift(unanswered);
        socket.setTimeout(KEEP_ALIVE_MS).resume();
      },
      onLost: () => {
        end();
        socket.destroy();
      },
      isAwaited: () => {
        // The process has long been blocked, and will read no more. Only by reading can we see the client leave.
        socket.resume();
        const isStillWaiting = !socket.destroyed && socket.bytesRead === bytesRead;
        return isStillWaiting || router.isAwaitedSince(member, user, servedAt + EARLIEST_REPEAT_MS);
      },
    });
    recalls.set(member, recall);
    waits.set(socket, Infinity);
    loan.handOver(socket.setTimeout(0), terms);
  }
}
