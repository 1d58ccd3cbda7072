// Starts a worker on each transport, for tests and benchmarks. Everything binds loopback, on ports and in directories
// of its own. The replicas run on the configuration in docs/replicas.md.
//
//   const server = await startTransport('replicas', { functions: [path] });
//   for (const name of server.extensions) await loadExtension(connection, name);
//   await attachWorker(connection, { name: 'fns', location: server.location, options: server.attach });
//   await server.stop();
import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { shellLocation, workerCommand } from '#lib/duckdb/location';
import { shellWord } from '#lib/quote';
import { eventually } from './eventually.js';
import { projectPath, temporaryDirectory } from './files.js';

const running = new Set();
process.once('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

function findProgram(name) {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin'];
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

/** Options for `t.test` that skip it when a program is missing. In CI it runs, and fails. */
export function needing(...programs) {
  const missing = programs.filter((name) => !findProgram(name));
  return { skip: missing.length > 0 && !process.env.CI && `not installed: ${missing.join(', ')}` };
}

/** Starts a process, and waits until `isReady` of its output. */
async function start([program, ...args], isReady, options) {
  const path = program.includes('/') ? program : findProgram(program);
  if (!path) throw new Error(`${program} is not installed`);
  const child = spawn(path, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  running.add(child);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  const ended = once(child, 'close').then(([code, signal]) => {
    running.delete(child);
    return code ?? signal;
  });
  await eventually(() => {
    if (!running.has(child)) throw new Error(`${program} ended:\n${output}`);
    return isReady(output);
  });
  const stop = (signal = 'SIGKILL') => {
    child.kill(signal);
    return ended;
  };
  return { pid: child.pid, ended, output: () => output, stop };
}

/** For programs that cannot be given port 0. */
async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A named block of docs/replicas.md, with each key of `changes` replaced. */
function documented(name, changes) {
  const page = readFileSync(projectPath('docs/replicas.md'), 'utf8');
  const block = page.split(/^```\w* ?/m).find((part) => part.startsWith(`${name}\n`));
  const pattern = new RegExp(Object.keys(changes).join('|'), 'g');
  for (const key of Object.keys(changes)) if (!block.includes(key)) throw new Error(`${name} no longer has ${key}`);
  return block.slice(name.length).replace(pattern, (key) => changes[key]);
}

/** Give an earlier one's `port`, `password` and `directory` to restart it. `url` has only the documented permissions. */
export async function startRedis({
  port,
  password = `${randomBytes(6).toString('hex')}/%?#@:${randomBytes(6).toString('hex')}`,
  directory = temporaryDirectory(),
} = {}) {
  port ??= await freePort();
  const changes = { 6379: port, PASSWORD: password, ADMIN_SECRET: password };
  writeFileSync(join(directory, 'redis.conf'), documented('redis.conf', changes));
  const redis = await start(['redis-server', './redis.conf'], (output) => /Ready to accept/.test(output), {
    cwd: directory,
  });
  const urlOf = (user) => `redis://${user}:${encodeURIComponent(password)}@127.0.0.1:${port}`;
  return { ...redis, port, password, directory, url: urlOf('vgi'), adminUrl: urlOf('default') };
}

/** Writes `key.pem`, and a `certificate.pem` for localhost that is its own authority. Gives their paths. */
export function makeCertificate(directory) {
  const [key, certificate] = ['key.pem', 'certificate.pem'].map((name) => join(directory, name));
  const request = 'req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost'.split(' ');
  const files = ['-keyout', key, '-out', certificate];
  execFileSync('openssl', [...request, '-addext', 'subjectAltName=DNS:localhost', ...files], { stdio: 'pipe' });
  return { key, certificate };
}

/** A `vgi-worker serve`. Its `log()` gives the entries so far. */
async function startServer(command, options) {
  const server = await start(command, (output) => /"listening".*\n/.test(output), options);
  const log = () => (server.output().match(/^\{"time".*\n/gm) ?? []).map((line) => JSON.parse(line));
  return { ...server, log, url: log()[0].url };
}

async function startNginx(directory, replicas) {
  const [port, tlsPort] = await Promise.all([freePort(), freePort()]);
  const { certificate } = makeCertificate(directory);
  const [first, second] = replicas.map(({ url }) => new URL(url).port);
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`);
  const site = documented('vgi.conf', {
    8001: first,
    8002: second,
    'listen 443': `listen 127.0.0.1:${port}; listen 127.0.0.1:${tlsPort}`,
  });
  const main = 'daemon off; master_process off; pid nginx.pid; events {}';
  writeFileSync(join(directory, 'nginx.conf'), `${main}\nhttp { access_log off; ${temporary.join(' ')} ${site} }`);
  const isListening = () => {
    const probe = connect(port, '127.0.0.1');
    return once(probe, 'connect').then(
      () => probe.destroy(),
      () => false,
    );
  };
  const nginx = await start(['nginx', '-p', directory, '-c', 'nginx.conf', '-e', 'stderr'], isListening);
  return { ...nginx, url: `http://127.0.0.1:${port}`, tls: { location: `https://localhost:${tlsPort}`, certificate } };
}

const transports = {
  stdio: ({ command, args, env }) => ({ location: shellLocation([...command, ...args], env) }),

  /** DuckDB starts this process, and it ends by itself once it is idle. */
  launch({ command, args, env }) {
    const words = ['env', ...Object.entries(env).map((pair) => pair.join('=')), ...command, ...args];
    // The extension refuses two sets of options for one command, so the folder follows from the command.
    const attach = { launcher_state_dir: `${env.VGI_WORKER_STATE_DIR}-sockets`, launcher_idle_timeout: 5 };
    return { location: `launch:${words.map(shellWord).join(' ')}`, attach };
  },

  async http({ command: [binary, ...files], args, env, workers = ['--workers', '2'] }) {
    const command = [binary, 'serve', '--http', '127.0.0.1:0', ...workers, ...files, ...args];
    const server = await startServer(command, { env: { ...process.env, ...env } });
    return { location: server.url, extensions: ['httpfs'], server, stop: server.stop };
  },

  async replicas({ command: [binary, ...files], args, env }) {
    const directory = temporaryDirectory();
    const token = randomBytes(16).toString('hex');
    writeFileSync(join(directory, 'token'), `${token}\n`);
    const redis = await startRedis();
    const everything = [redis];
    const startReplica = async (port = 0) => {
      const script = documented('replica.sh', {
        PASSWORD: encodeURIComponent(redis.password),
        6379: redis.port,
        8001: port,
        'vgi-worker': shellWord(binary),
        '--functions functions.ts': [...files, '--workers', '1', ...args].map(shellWord).join(' '),
      });
      const replica = await startServer(['sh', '-c', script], { cwd: directory, env: { ...process.env, ...env } });
      everything.push(replica);
      return { ...replica, restart: () => startReplica(new URL(replica.url).port) };
    };
    const replicas = await Promise.all([startReplica(), startReplica()]);
    const nginx = await startNginx(directory, replicas);
    const stop = () => Promise.all([nginx, ...everything].map((server) => server.stop()));
    return {
      location: nginx.url,
      extensions: ['httpfs'],
      attach: { bearer_token: token },
      replicas,
      redis,
      tls: nginx.tls,
      stop,
    };
  },
};

/** Each transport's name, and the programs that it needs. */
export const TRANSPORTS = { stdio: [], launch: [], http: [], replicas: ['redis-server', 'nginx', 'openssl'] };

/**
 * Gives the `location`, the `attach` options and the `extensions` with which DuckDB reaches the worker, and `stop`.
 * HTTP also gives its `server`, and the replicas `replicas`, `redis`, and the `location` and `certificate` of `tls`.
 * `release` is the launcher of release 0.1.0, to run in place of ours.
 */
export async function startTransport(name, { functions, args = [], env, release }) {
  const stateDir = env?.VGI_WORKER_STATE_DIR ?? join(temporaryDirectory(), 'state');
  const fullEnv = { VGI_WORKER_NODE: process.execPath, VGI_WORKER_STATE_DIR: stateDir, ...env };
  const command = workerCommand([functions].flat().map(projectPath));
  const older = release && { command: command.with(0, release), workers: [] };
  const started = await transports[name]({ command, args, env: fullEnv, ...older });
  return { attach: {}, extensions: [], stop: async () => {}, stateDir, ...started };
}
