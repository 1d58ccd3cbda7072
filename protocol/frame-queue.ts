import type { Frame } from './ipc/frame.js';

/** Hands frames from the transport, which pushes them, to the one reader that awaits them. */
export class FrameQueue {
  readonly waiting: Frame[] = [];
  private wake: ((frame: Frame | undefined) => void) | undefined;
  private isEnded = false;

  push(frame: Frame): void {
    if (this.wake) this.deliver(frame);
    else this.waiting.push(frame);
  }

  end(): void {
    this.isEnded = true;
    this.deliver(undefined);
  }

  /** Undefined once the input has ended. A frame that is already here comes without a promise. */
  next(): Frame | undefined | Promise<Frame | undefined> {
    if (this.waiting.length > 0 || this.isEnded) return this.waiting.shift();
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
