import { sqlString } from '../quote.js';

const HARMFUL_OPTIMIZERS = [
  // In a prepared statement with a parameter, it loses every row.
  'window_self_join',
  // It removes a call whose input is known to be empty, so `finalize` never runs.
  'empty_result_pullup',
];

export interface SettingsOptions {
  /** Without it, a TIMETZ or a UHUGEINT that passes through a TABLE is changed. It also changes Arrow exports. */
  readonly lossless: boolean;
}

/** The statements that make queries which call a worker right and fast. They go after `LOAD`, and are global. */
export function settingStatements({ lossless }: SettingsOptions): string[] {
  const alreadyDisabled = "nullif(current_setting('disabled_optimizers'), '')";
  return [
    // The extension takes -0.0 for 0.0, and is slow about it. The worker removes duplicates itself, where that pays.
    'SET GLOBAL vgi_exchange_input_dedup = false',
    `SET GLOBAL disabled_optimizers = concat_ws(',', ${alreadyDisabled}, ${sqlString(HARMFUL_OPTIMIZERS.join(','))})`,
    ...(lossless ? ['SET GLOBAL arrow_lossless_conversion = true'] : []),
  ];
}

/** Options of `ATTACH`. With its result cache on, the extension hashes every batch of a table-in-out's input. */
export function fastAttachOptions(usesCache: boolean): Readonly<Record<string, boolean>> {
  return usesCache ? {} : { cache: false };
}
