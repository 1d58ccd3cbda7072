import { statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { examples, functionsOption, limitOptions, parseCount, parseSeconds, storeOption } from '../options.js';
import { type Address, serveOnHttp } from '../serving/supervisor.js';

const LOOPBACK = '127.0.0.1';
const DEFAULT_PORT = 8787;
const MIB = 1024 ** 2;

export function serveCommand(): Command {
  const command = new Command('serve')
    .description('serve the functions over HTTP')
    .addOption(functionsOption().makeOptionMandatory())
    .addOption(
      new Option('--http <host:port>', 'where to listen. Any address but loopback needs a token')
        .argParser(parseAddress)
        .default({ host: LOOPBACK, port: DEFAULT_PORT }, `${LOOPBACK}:${DEFAULT_PORT}`),
    )
    .option('--workers <count>', 'how many processes run the functions', parseCount, availableParallelism())
    .option('--token-file <file>', 'read the bearer token from a file, not from VGI_WORKER_TOKEN')
    .addOption(
      new Option('--auth <file>', 'a file whose default export says whose a bearer token is').conflicts([
        'oidcIssuer',
        'oidcAudience',
        'oidcClientId',
        'oidcScope',
      ]),
    )
    .option('--oidc-issuer <url>', 'accept the JWTs of this OpenID Connect provider, and send DuckDB there to log in')
    .option('--oidc-audience <name>', 'the audience that a JWT must have')
    .option('--oidc-client-id <name>', 'the client as which DuckDB logs in (default: the audience)')
    .option('--oidc-scope <scopes>', 'what DuckDB asks the provider for, with spaces between (default: "openid")')
    .addOption(storeOption())
    .option('--copy-directory <directory>', 'let COPY read and write the files in this directory', parseDirectory)
    .option('--max-request-bytes <bytes>', 'refuse a larger request', parseCount, 64 * MIB)
    .option('--max-decompressed-bytes <bytes>', 'refuse a request that decompresses to more', parseCount, 64 * MIB)
    .option('--max-streams <count>', 'refuse to hold more streams open in one process', parseCount, 10_000)
    .option('--stream-timeout <seconds>', 'close a stream that goes unused for this long', parseSeconds, 600)
    .option('--stop-timeout <seconds>', 'how long running queries get after SIGTERM', parseSeconds, 25)
    .addHelpText(
      'after',
      examples(
        'vgi-worker serve --functions functions.ts',
        'vgi-worker serve --functions functions.ts --http 0.0.0.0:8787 --token-file token --store redis://10.0.0.5',
      ),
    )
    .action(serveOnHttp);
  for (const option of limitOptions()) command.addOption(option);
  return command;
}

function parseDirectory(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory())
    throw new InvalidArgumentError('It must be a directory.');
  return resolve(path);
}

function parseAddress(text: string): Address {
  const [, bracketed, host, port] = /^(?:(?:\[(.+)\]|([^:]*)):)?(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65535) throw new InvalidArgumentError('It must be HOST:PORT, [IPV6]:PORT or PORT.');
  return { host: bracketed ?? (host || LOOPBACK), port: Number(port) };
}
