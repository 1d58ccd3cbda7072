import { readFileSync } from 'node:fs';
import { Command, InvalidArgumentError, Option } from 'commander';
import { Call } from '../../../protocol/call.js';
import { keepSecret } from '../../redaction.js';
import { isRedisLocation, lazyStore } from '../../state/open.js';
import type { HttpOptions } from '../../transport/http/server.js';
import { examples, functionsOption, limitOptions, parseCount, parseSeconds, storeOption } from '../options.js';
import { openWorker, type WorkerArguments } from '../serving/open-worker.js';

const LOOPBACK = '127.0.0.1';
const DEFAULT_PORT = 8787;
const MIB = 1024 ** 2;

type Address = Pick<HttpOptions, 'host' | 'port'>;

interface ServeOptions extends WorkerArguments, Omit<HttpOptions, keyof Address | 'token' | 'secret' | 'redis'> {
  readonly http: Address;
  readonly tokenFile?: string;
}

export function serveCommand(): Command {
  const command = new Command('serve')
    .description('serve the functions over HTTP')
    .addOption(functionsOption().makeOptionMandatory())
    .addOption(
      new Option('--http <host:port>', 'where to listen. Any address but loopback needs a token')
        .argParser(parseAddress)
        .default({ host: LOOPBACK, port: DEFAULT_PORT }, `${LOOPBACK}:${DEFAULT_PORT}`),
    )
    .option('--token-file <file>', 'read the bearer token from a file, not from VGI_WORKER_TOKEN')
    .addOption(storeOption())
    .option('--max-request-bytes <bytes>', 'refuse a larger request', parseCount, 64 * MIB)
    .option('--max-decompressed-bytes <bytes>', 'refuse a request that decompresses to more', parseCount, 64 * MIB)
    .option('--max-streams <count>', 'refuse to hold more streams open', parseCount, 10_000)
    .option('--stream-timeout <seconds>', 'close a stream that goes unused for this long', parseSeconds, 600)
    .option('--stop-timeout <seconds>', 'how long running queries get after SIGTERM', parseSeconds, 25)
    .addHelpText(
      'after',
      examples(
        'vgi-worker serve --functions functions.ts',
        'vgi-worker serve --functions functions.ts --http 0.0.0.0:8787 --token-file token --store redis://10.0.0.5',
      ),
    )
    .action(serve);
  for (const option of limitOptions()) command.addOption(option);
  return command;
}

/** Never resolves: the transport ends the process. */
async function serve({ http, tokenFile, ...options }: ServeOptions): Promise<never> {
  const { isLoopback } = await import('../../transport/http/admission.js');
  const { serveHttp } = await import('../../transport/http/server.js');
  const token = readToken(tokenFile);
  if (token === undefined && !isLoopback(http.host)) {
    throw new Error(
      `${http.host} is not a loopback address, so it needs a bearer token: set VGI_WORKER_TOKEN or pass --token-file`,
    );
  }
  if (options.streamTimeout === 0) throw new Error('--stream-timeout must be above 0');

  const service = openWorker(options);
  // A server that cannot load its functions or reach its store fails now, and not at the first query.
  await service.handlers.catalog_version?.({}, new Call());
  const store = await lazyStore(options.store)();
  const secret = await store.secret().finally(() => store.close());
  await serveHttp(service, {
    ...options,
    ...http,
    token,
    secret,
    redis: isRedisLocation(options.store) ? options.store : undefined,
  });
  return new Promise(() => {});
}

function readToken(file: string | undefined): string | undefined {
  const token = (file === undefined ? process.env.VGI_WORKER_TOKEN : readFileSync(file, 'utf8'))?.trim();
  if (token === undefined) return undefined;
  // An empty one is a secret that failed to arrive, and must not leave the server open.
  if (!/^[!-~]+$/.test(token))
    throw new Error(`${file ?? 'VGI_WORKER_TOKEN'} must hold a token: one word of printable ASCII`);
  keepSecret(token);
  return token;
}

function parseAddress(text: string): Address {
  const [, bracketed, host, port] = /^(?:(?:\[(.+)\]|([^:]*)):)?(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65535) throw new InvalidArgumentError('It must be HOST:PORT, [IPV6]:PORT or PORT.');
  return { host: bracketed ?? (host || LOOPBACK), port: Number(port) };
}
