import { WorkerError } from './errors.js';
import type { Frame } from './ipc/frame.js';
import { limits } from './limits.js';

/** Small frames cost more memory than their bytes, so their number is bounded too. */
const MAX_HELD_FRAMES = 65_536;

/** Frames that are kept in memory unanswered. There may not be more than a client could have a reason to send. */
export class HeldFrames {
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
  private wake: ((frame: Frame | undefined) => void) | undefined;
  private isEnded = false;

  /** Whether the reader has nothing to do until the next frame comes. */
  get isAwaited(): boolean {
    return this.wake !== undefined;
  }

  push(frame: Frame): void {
    if (this.wake) this.deliver(frame);
    else this.held.push(frame);
  }

  end(): void {
    this.isEnded = true;
    this.deliver(undefined);
  }

  /** Undefined once the input has ended. A frame that is already here comes without a promise. */
  next(): Frame | undefined | Promise<Frame | undefined> {
    if (this.waiting.length > 0 || this.isEnded) return this.held.shift();
    return new Promise((resolve) => {
      this.wake = resolve;
    });
  }

  private deliver(frame: Frame | undefined): void {
    const { wake } = this;
    this.wake = undefined;
    wake?.(frame);
  }
}
