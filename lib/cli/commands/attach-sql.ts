import { Command } from 'commander';
import { usesCache } from '../../catalog/attach.js';
import { DEFAULT_NAME } from '../../catalog/registry.js';
import { attachStatement } from '../../duckdb/attach.js';
import { extensionPath } from '../../duckdb/engine.js';
import { shellLocation, workerCommand } from '../../duckdb/location.js';
import { fastAttachOptions, settingStatements } from '../../duckdb/settings.js';
import { sqlString } from '../../quote.js';
import { loadHere } from '../load-here.js';
import { examples, functionsOption } from '../options.js';

const PREREQUISITES = [
  '-- For DuckDB 1.5.5, started with unsigned extensions allowed, as by: duckdb -unsigned',
  '-- To turn off the usage reports of the extension, start it with QUERY_FARM_TELEMETRY_OPT_OUT=1',
];

interface AttachSqlOptions {
  readonly functions: readonly string[];
  readonly name?: string;
  readonly lossless?: boolean;
}

export function attachSqlCommand(): Command {
  return new Command('attach-sql')
    .summary('print the SQL that puts the functions into another DuckDB')
    .description('Prints the LOAD, SET and ATTACH statements for a DuckDB that you open yourself.')
    .addOption(functionsOption().makeOptionMandatory())
    .option('--name <name>', 'the name to attach the functions under')
    .option('--lossless', 'also set arrow_lossless_conversion, which changes the Arrow data that DuckDB exports')
    .addHelpText('after', examples('vgi-worker attach-sql --functions functions.ts > attach.sql'))
    .action(async ({ functions, name, lossless = false }: AttachSqlOptions) => {
      const { catalogs } = await loadHere(functions);
      const location = shellLocation(workerCommand(functions), { VGI_WORKER_NODE: process.execPath });
      const attachments = catalogs.newest.map((registry, index) => {
        const catalog = registry.name ?? DEFAULT_NAME;
        const options = fastAttachOptions(usesCache(registry));
        return attachStatement({ name: (index === 0 && name) || catalog, catalog, location, options });
      });
      const statements = [
        `LOAD ${sqlString(extensionPath('vgi'))}`,
        ...settingStatements({ lossless }),
        ...attachments,
      ];
      process.stdout.write([...PREREQUISITES, ...statements.map((statement) => `${statement};`), ''].join('\n'));
    });
}
