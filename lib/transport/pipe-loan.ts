// The borrower's side of protocol/pipes.ts. Linux lets a process open the pipes of another through /proc.
import { closeSync, constants, fstatSync, openSync, statSync } from 'node:fs';
import type { Socket } from 'node:net';
import { Call } from '../../protocol/call.js';
import { dispatch } from '../../protocol/dispatch.js';
import { failureFrames, REPLY, toFailure } from '../../protocol/failure.js';
import type { Frame } from '../../protocol/ipc/frame.js';
import { FrameSplitter } from '../../protocol/ipc/frame-splitter.js';
import type { Loan, LoanTerms, PipeAddress, PipeEnd } from '../../protocol/pipes.js';
import { parseRequest, REQUEST_FRAMES, type Request } from '../../protocol/request.js';
import type { Service } from '../../protocol/service.js';
import { readDescriptor, writeAll } from './descriptors.js';
import type { PeerCalls } from './peer-calls.js';

/** Pipes that have had no request for this long go back, so that their next one does not wait on this process. */
const UNUSED_MS = 100;

/** Gives undefined unless both descriptors are pipes that another process could open. */
export function addressOf(input: number, output: number): PipeAddress | undefined {
  const [from, to] = [fstatSync(input), fstatSync(output)];
  if (process.platform !== 'linux' || !from.isFIFO() || !to.isFIFO()) return undefined;
  return {
    pid: process.pid,
    input: { descriptor: input, inode: from.ino },
    output: { descriptor: output, inode: to.ino },
  };
}

/** The process that answers on the pipes. */
interface Borrower {
  readonly service: Service;
  readonly peerCalls: PeerCalls;
}

/** Gives undefined if the pipes cannot be opened. */
export function borrowPipes(borrower: Borrower, address: PipeAddress, terms: LoanTerms): Loan | undefined {
  const opened: number[] = [];
  const open = ({ descriptor, inode }: PipeEnd, flags: number): number => {
    const path = `/proc/${address.pid}/fd/${descriptor}`;
    // In another container, the same pid is another process.
    const stats = statSync(path);
    if (!stats.isFIFO() || stats.ino !== inode) throw new Error('it is another file');
    opened.push(openSync(path, flags));
    return opened.at(-1) as number;
  };
  try {
    const input = open(address.input, constants.O_RDONLY | constants.O_NONBLOCK);
    return new PipeLoan(borrower, terms, address.pid, input, open(address.output, constants.O_WRONLY));
  } catch {
    for (const descriptor of opened) closeSync(descriptor);
    return undefined;
  }
}

class PipeLoan implements Loan {
  readonly ended: Loan['ended'];
  private onEnded: ((outcome: Awaited<Loan['ended']>) => void) | undefined;
  private readonly reader: Socket | undefined;
  private readonly unusedTimer: NodeJS.Timeout;
  private readonly splitter = new FrameSplitter((frame) => this.frames.push(frame));
  /** What has been read of the next request, as it came and as frames. */
  private chunks: Buffer[] = [];
  private frames: Frame[] = [];
  private open: { readonly request: Request; readonly call: Call; end(): void } | undefined;
  private isEnding = false;
  private servedCount = 0;

  constructor(
    private readonly borrower: Borrower,
    private readonly terms: LoanTerms,
    private readonly lenderPid: number,
    input: number,
    private readonly output: number,
  ) {
    this.ended = new Promise((resolve) => {
      this.onEnded = resolve;
    });
    // The lender meets the same end of input, or the same bad bytes, and knows what to do about them.
    const end = (): void => this.end();
    const onData = (chunk: Buffer, length: number): void => this.read(chunk, length);
    this.reader = readDescriptor(input, { onData, onEnd: end, onError: end });
    let countBefore = -1;
    this.unusedTimer = setInterval(() => {
      if (this.servedCount === countBefore) this.end();
      countBefore = this.servedCount;
    }, UNUSED_MS);
  }

  end(): void {
    this.isEnding = true;
    if (!this.open) this.close();
  }

  abandon(): void {
    const { open } = this;
    if (open) {
      this.endCall();
      open.call.abort();
      this.terms.onReplyLost(open.request);
    }
    this.close();
  }

  private read(chunk: Buffer, length: number): void {
    this.chunks.push(Buffer.from(chunk.subarray(0, length)));
    this.splitter.push(chunk, length);
    if (this.frames.length < REQUEST_FRAMES) return;
    const isWhole = this.frames.length === REQUEST_FRAMES && this.frames.at(-1)?.kind === 'end';
    const request = isWhole && !this.open && this.splitter.isBetweenFrames && parseRequest(this.frames);
    const endCall = request && this.terms.accepts(request) && this.borrower.peerCalls.begin(this.lenderPid);
    if (!endCall) return void this.end();
    this.chunks = [];
    this.frames = [];
    void this.serve(request, endCall);
  }

  private async serve(request: Request, end: () => void): Promise<void> {
    const { service } = this.borrower;
    const call = new Call();
    call.isBorrowed = true;
    this.open = { request, call, end };
    let frames: readonly Buffer[];
    try {
      ({ frames } = await dispatch(service, request, call));
    } catch (error) {
      frames = failureFrames(REPLY, toFailure(error, service.describeError), call);
    }
    if (this.open) this.reply(frames);
    call.markReplied();
  }

  private reply(frames: readonly Buffer[]): void {
    try {
      writeAll(this.output, frames);
      // A client that has seen the lender die no longer reads its pipe, though we hold that open.
      process.kill(this.lenderPid, 0);
    } catch {
      return void this.abandon();
    }
    this.endCall();
    this.servedCount++;
    if (this.isEnding) this.close();
  }

  private endCall(): void {
    this.open?.end();
    this.open = undefined;
  }

  private close(): void {
    const { onEnded } = this;
    if (!onEnded) return;
    this.onEnded = undefined;
    clearInterval(this.unusedTimer);
    this.reader?.destroy();
    closeSync(this.output);
    onEnded({ unanswered: Buffer.concat(this.chunks), servedCount: this.servedCount });
  }
}
