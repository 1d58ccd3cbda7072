/**
 * How far a reader may go, from least to most: `exact` takes the wire forms of the declared type, `lossless` also
 * widens, and `implicit` also does what DuckDB would do to a literal.
 */
export const CONVERSIONS = ['exact', 'lossless', 'implicit'] as const;

export type Conversion = (typeof CONVERSIONS)[number];

/** Converts a value of the source type, never NULL. */
export type Convert = (value: never) => unknown;

export interface Cast {
  /** The least that allows this cast. */
  readonly conversion: Conversion;
  /** Among overloads, the lowest wins. */
  readonly cost: number;
  /** Absent when the value needs no change. */
  readonly convert?: Convert | undefined;
  /** Set when the types match but the wire has dropped part of the value. */
  readonly refusal?: string | undefined;
}

export const COST = { same: 0, wireForm: 1, any: 2, widening: 3, rounding: 20, narrowing: 40, parsing: 60 } as const;
