/** One Arrow array, as it lies on the wire. */
export interface ArrayData {
  readonly length: number;
  readonly nullCount: number;
  /**
   * The buffers of the Arrow layout, in order, each 8-byte aligned. The validity bitmap comes first, and may be empty
   * when `nullCount` is 0. Null arrays have no buffers, a sparse union has only its type codes, and a view array has
   * validity, views, and then its data buffers.
   *
   * A decoded array has been checked: buffers are long enough, and offsets ascend and stay inside what they index.
   */
  readonly buffers: readonly Uint8Array[];
  readonly children: readonly ArrayData[];
  /** The values of a dictionary array, whose own buffers hold the indices. */
  readonly dictionary?: ArrayData;
}

/** Arrays of equal length. The row count stands apart because a batch may have no columns. */
export interface WireBatch {
  readonly rowCount: number;
  readonly columns: readonly ArrayData[];
  readonly metadata?: ReadonlyMap<string, string>;
}
