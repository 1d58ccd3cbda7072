/** One distinct row of a batch, which needs one result. */
export interface Task {
  /** Its arguments, as `argumentsText` gives them. */
  readonly text: string;
  /** The first row that has those arguments. */
  readonly row: number;
  memoKey?: string;
  outcome?: { readonly value: unknown } | { readonly error: unknown };
  /** Set, with no outcome, if it was in a bulk call that threw. Nobody knows which row was at fault. */
  wasInFailedCall?: boolean;
}
