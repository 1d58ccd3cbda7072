import { WorkerError } from './errors.js';
import type { Frame } from './ipc/frame.js';
import { limits } from './limits.js';

/** Small frames cost more memory than their bytes, so their number is bounded too. */
const MAX_HELD_FRAMES = 65_536;

/** Frames that are kept in memory unanswered. There may not be more than a client could have a reason to send. */
class HeldFrames {
  readonly frames: Frame[] = [];
  private bytes = 0;

  /** @param subject what they are, for the error */
  constructor(private readonly subject: string) {}

  /** Throws past the limit. */
  push(frame: Frame): void {
    this.bytes += frame.bytes.length;
    if (this.frames.push(frame) > MAX_HELD_FRAMES) {
      throw new WorkerError('bad_framing', `${this.subject} is over the limit of ${MAX_HELD_FRAMES} frames`);
    }
    if (this.bytes > 2 * limits.maxFrameBytes) {
      throw new WorkerError(
        'bad_framing',
        `${this.subject} is over the limit of twice ${limits.maxFrameBytes} bytes (--max-frame-bytes)`,
      );
    }
  }

  shift(): Frame | undefined {
    const frame = this.frames.shift();
    this.bytes -= frame?.bytes.length ?? 0;
    return frame;
  }
}

/** Hands frames from the transport, which pushes them, to the one reader that awaits them. */
export class FrameQueue {
  private readonly held = new HeldFrames('the input sent ahead of our answers');
  readonly waiting: readonly Frame[] = this.held.frames;
  /** Set while the reader waits. It is given undefined when the input ends. */
  private receive: ((frame: Frame | undefined) => void) | undefined;
  private isEnded = false;

  /** Whether the reader has nothing to do until the next frame comes. */
  get isAwaited(): boolean {
    return this.receive !== undefined;
  }

  push(frame: Frame): void {
    if (this.receive) this.receive(frame);
    else this.held.push(frame);
  }

  end(): void {
    this.isEnded = true;
    this.receive?.(undefined);
  }

  /** Undefined once the input has ended. A frame that is already here comes without a promise. */
  next(): Frame | undefined | Promise<Frame | undefined> {
    if (this.waiting.length > 0 || this.isEnded) return this.held.shift();
    return new Promise((resolve) => {
      this.receive = (frame) => {
        this.receive = undefined;
        resolve(frame);
      };
    });
  }

  /** The frames up to the next end of stream, or undefined if the input ends first. The reader is woken only once. */
  nextRequest(): Promise<Frame[] | undefined> {
    const request = new HeldFrames('a request');
    return new Promise((resolve) => {
      this.receive = (frame) => {
        if (frame && frame.kind !== 'end') return request.push(frame);
        this.receive = undefined;
        resolve(frame && request.frames);
      };
      while (this.isAwaited && (this.waiting.length > 0 || this.isEnded)) this.receive(this.held.shift());
    });
  }
}
