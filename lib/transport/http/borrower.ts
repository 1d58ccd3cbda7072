// A pool process's side of a lent connection: see `lender.ts`. It serves only what the supervisor would have sent it
// anyway. At any other request it gives the connection back, with the bytes that it has read, so it never refuses one.
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Auth } from '../../../protocol/call.js';
import { RESUMABLE_METHODS } from '../../../protocol/request.js';
import { tellSupervisor } from '../pool/member.js';
import { hasCredentials } from './authentication.js';
import { type Circumstances, type Destination, destinationOf, needsOwnProcess } from './destination.js';
import type { Progress } from './gateway.js';
import type { Owner } from './ids.js';
import { type AssignedJob, type Job, machineClock, type Reply } from './job.js';
import { type BodyLimits, KEEP_ALIVE_MS, Responder, type Served } from './responder.js';

/** A loan ends when it has served nothing for this long. Beside such a wait, the supervisor's cost does not show. */
export const IDLE_MS = 30;

export interface LoanTerms extends Circumstances {
  /** Requests that show these `credentials` are by `auth`, until `validUntil`. */
  readonly credentials: string;
  readonly auth: Auth;
  readonly validUntil: number;
  readonly secret: string;
}

/** The body of `returned` is what has been read from the connection and not answered. */
export type LoanReport =
  | ({ readonly kind: 'served'; readonly served: Served; readonly hasMoreTurns: boolean | undefined } & Progress)
  | { readonly kind: 'returned' | 'closed' };

/** What does the work of a request. */
export interface Host extends Progress {
  perform(job: AssignedJob, respond: (reply: Reply) => void): void;
}

interface Loan {
  readonly id: number;
  readonly socket: Socket;
  readonly terms: LoanTerms;
  unanswered: Buffer[];
  isPlanning: boolean;
  /** From when a request is accepted until its reply has been written. */
  isWorking: boolean;
  isRecalled: boolean;
}

export class Borrower {
  private readonly server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    if (this.loan?.socket === request.socket) void this.answer(this.loan, request, response);
  });
  private loan: Loan | undefined;
  private lastEndedId = 0;

  constructor(
    private readonly host: Host,
    private readonly options: Owner & BodyLimits,
  ) {}

  borrow(id: number, socket: Socket, terms: LoanTerms): void {
    if (id <= this.lastEndedId) return void socket.destroy();
    const { isPlanning } = terms;
    const loan: Loan = { id, socket, terms, isPlanning, unanswered: [], isWorking: false, isRecalled: false };
    this.loan = loan;
    this.server.emit('connection', socket);
    socket.prependListener('data', (bytes: Buffer) => loan.unanswered.push(bytes));
    socket.on('close', () => this.giveBack(id));
  }

  /** Ends a loan now, or as soon as the request in hand is answered. Its socket may not have arrived yet. */
  giveBack(id: number = this.loan?.id ?? 0): void {
    const { loan } = this;
    if (id <= this.lastEndedId) return;
    if (loan?.isWorking) {
      loan.isRecalled = true;
      return;
    }
    const kind = !loan || loan.socket.writable ? 'returned' : 'closed';
    this.loan = undefined;
    this.lastEndedId = id;
    loan?.socket.destroy();
    tellSupervisor<LoanReport>({ id, data: { kind }, isLast: true }, loan?.unanswered);
  }

  private async answer(loan: Loan, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { id, socket, terms } = loan;
    const { host } = this;
    let destination: Destination;
    const responder = new Responder(request, response, (served) => {
      const { hasMoreTurns } = destination;
      const { producerCount } = host;
      tellSupervisor<LoanReport>({ id, data: { kind: 'served', served, hasMoreTurns, producerCount }, isReport: true });
    });
    responder.user = terms.auth.principal;
    const isAdmitted = hasCredentials(request.headers, terms.credentials) && Date.now() < terms.validUntil;
    const job = isAdmitted && (await responder.readJob(terms.auth, this.options).catch(() => undefined));
    if (this.loan !== loan) return;
    // No client of ours sends a request ahead of a reply. One that does learns from the close to send it again.
    if (loan.isWorking) return void socket.destroy();
    if (!job) return this.giveBack(id);
    destination = destinationOf(job);
    if (!this.isOurs(job, destination, loan)) return this.giveBack(id);

    const startedAt = performance.now();
    loan.unanswered = [];
    loan.isPlanning = !destination.hasMoreTurns;
    loan.isWorking = true;
    const onWritten = (): void => {
      loan.isWorking = false;
      // After a slow call a recall is on its way, and the supervisor may be reading already.
      if (loan.isRecalled || performance.now() - startedAt > IDLE_MS) this.giveBack(id);
    };
    host.perform({ ...job, secret: terms.secret, assignedAt: machineClock() }, (reply) => {
      responder.reply(reply);
      if (response.closed) onWritten();
      else response.once('close', onWritten);
    });
  }

  private isOurs({ route }: Job, destination: Destination, { terms, isPlanning }: Loan): boolean {
    // If we died in one of these, the supervisor would have to ask another process.
    if (RESUMABLE_METHODS.includes(route)) return false;
    const named = destination.owner ?? destination.preferred;
    if (named) return named.replica === this.options.replica && named.serial === this.options.serial;
    // Only the supervisor can give an execution a process of its own.
    return !needsOwnProcess(destination, { isAlone: terms.isAlone, isPlanning });
  }
}
