// The heads of the messages between a supervisor and a process of its pool.

/** Holds a pool process's options as JSON. The command line would show a password in `--store` to every user. */
export const OPTIONS_VARIABLE = 'VGI_WORKER_POOL_OPTIONS';

export interface ToProcess<Data> {
  /** Names the conversation. The first message with an id begins one. A message without one asks for the gauges. */
  readonly id?: number;
  readonly data?: Data;
  /** Conversations that the supervisor has ended since its last message. */
  readonly ended?: readonly number[];
}

/** Goes with a socket, on Node's channel. */
export interface Handover {
  readonly id: number;
  readonly terms?: unknown;
}

export interface ToSupervisor<Data> {
  readonly id?: number;
  readonly data?: Data;
  /** Ends the conversation. */
  readonly isLast?: boolean;
  /** More of the answer will follow without a further question. */
  readonly isPartial?: boolean;
  /** Nobody waits for this, so the supervisor may leave the pipe unread for a moment. Node's channel wakes it sooner. */
  readonly isReport?: boolean;
  /** The process is about to exit, and must be given no more work. */
  readonly isRetiring?: boolean;
  readonly gauges?: Gauges;
  /**
   * How many messages the process has taken. Until it speaks again, it takes those of one more conversation at most.
   * So the supervisor knows which questions a process that is blocked or dead has never seen.
   */
  readonly takenCount?: number;
}

export interface Gauges {
  readonly residentBytes: number;
  readonly streamCount: number;
}
