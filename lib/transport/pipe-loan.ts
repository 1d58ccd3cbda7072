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

/** Pipes that have no request for this long go back, because the client may discard a lender that it is not using. */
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

export function borrowPipes(service: Service, address: PipeAddress, terms: LoanTerms): Loan | undefined {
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
    return new PipeLoan(service, terms, address.pid, input, open(address.output, constants.O_WRONLY));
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
  private call: Call | undefined;
  private isEnding = false;
  private servedCount = 0;

  constructor(
    private readonly service: Service,
    private readonly terms: LoanTerms,
    private readonly lenderPid: number,
    input: number,
    private readonly output: number,
  ) {
    this.ended = new Promise((resolve) => {
      this.onEnded = resolve;
    });
    let countBefore = -1;
    this.unusedTimer = setInterval(() => {
      if (this.servedCount === countBefore) this.end();
      countBefore = this.servedCount;
    }, UNUSED_MS);
    // The lender meets the same end of input, or the same bad bytes, and knows what to do about them.
    const end = (): void => this.end();
    this.reader = readDescriptor(input, {
      onData: (chunk, length) => this.read(chunk, length),
      onEnd: end,
      onError: end,
    });
  }

  end(): void {
    this.isEnding = true;
    if (!this.call) this.close();
  }

  abandon(): void {
    const { call } = this;
    this.call = undefined;
    call?.abort();
    if (call) this.terms.onReplyLost();
    this.close();
  }

  private read(chunk: Buffer, length: number): void {
    this.chunks.push(Buffer.from(chunk.subarray(0, length)));
    this.splitter.push(chunk, length);
    if (this.frames.length < REQUEST_FRAMES) return;
    const isWhole = this.frames.length === REQUEST_FRAMES && this.frames.at(-1)?.kind === 'end';
    const request = isWhole && !this.call && this.splitter.isBetweenFrames && parseRequest(this.frames);
    if (!request || !this.terms.accepts(request)) return void this.end();
    this.chunks = [];
    this.frames = [];
    void this.serve(request);
  }

  private async serve(request: Request): Promise<void> {
    const call = new Call();
    call.isBorrowed = true;
    this.call = call;
    let frames: readonly Buffer[];
    try {
      ({ frames } = await dispatch(this.service, request, call));
    } catch (error) {
      frames = failureFrames(REPLY, toFailure(error, this.service.describeError), call);
    }
    if (this.call === call) {
      try {
        writeAll(this.output, frames);
        // A client that has seen the lender die no longer reads its pipe, though we hold that open.
        process.kill(this.lenderPid, 0);
        this.call = undefined;
        this.servedCount++;
        if (this.isEnding) this.close();
      } catch {
        this.abandon();
      }
    }
    call.markReplied();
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
