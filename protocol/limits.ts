export interface Limits {
  /** The largest IPC message, checked before memory is allocated for it. */
  maxFrameBytes: number;
  /** How deeply lists, structs, maps and unions may nest in a schema. */
  maxNestingDepth: number;
}

/** The limits of this process. The command line may change them before the first request. */
export const limits: Limits = { maxFrameBytes: 1024 ** 3, maxNestingDepth: 256 };
