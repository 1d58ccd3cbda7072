// Only a row's own error may become NULL.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { open, temporaryDirectory } from '../support/sql.js';

const SOURCE = `
  import { readFileSync } from 'node:fs';
  import { BIGINT, scalar } from 'vgi-worker';
  const fault = () => readFileSync(process.env.FAULT_FILE, 'utf8');
  let bindCount = 0;
  export const checked = scalar({
    args: { n: BIGINT },
    returns: BIGINT,
    onBind() {
      if (fault() === 'bind' || (fault() === 'init' && ++bindCount % 2 === 0)) throw new Error('the model is missing');
      if (fault() === 'exit at bind') process.exit(0);
    },
    compute({ n }) {
      if (n === 1n) throw new Error('one is odd');
      if (n === 2n) return 'two';
      if (fault() === 'exit at ' + n) process.exit(0);
      return n;
    },
  });
  export const refused = scalar({ args: { n: BIGINT }, returns: BIGINT, onBind() { throw new Error('no'); }, compute: () => 1 });
  export const short = scalar({ args: { n: BIGINT }, returns: BIGINT, computeBatch: () => [] });`;
const QUERY = 'SELECT TRY(checked(n)) FROM range(4) t(n)';
const EXITED = /IO Error.*process.exit\(0\)/s;

for (const transport of ['stdio', 'launch', 'http']) {
  await t.test(transport, async (t) => {
    const directory = temporaryDirectory();
    const [functions, faultFile] = ['functions.js', 'fault'].map((name) => join(directory, name));
    const setFault = (fault) => writeFileSync(faultFile, fault);
    writeFileSync(functions, SOURCE);
    setFault('');
    const env = { FAULT_FILE: faultFile, VGI_WORKER_CACHE_DIR: join(directory, 'cache') };
    const db = await open(t, functions, {
      transport,
      threads: 1,
      env,
      args: transport === 'http' ? ['--workers', '1'] : [],
    });

    /** Plans the query, then makes trouble, and then runs it. */
    async function failsOncePlanned(makeTrouble, expected, sql = QUERY) {
      const pending = (await db.connection.prepare(sql)).start();
      makeTrouble();
      await t.rejects(pending.readAll(), expected, String(makeTrouble));
      setFault('');
    }

    t.strictSame(await db.column(QUERY), [0n, null, null, 3n], 'a throw, and a result of the wrong type');
    await db.fails(t, 'SELECT TRY(short(n)) FROM range(4) t(n)', /IO Error.*one for each row/s);

    const plain =
      transport === 'http' ? /HTTP 400\).*: refused \(onBind\)/ : /^Invalid Input Error: VGI Worker Exception/;
    await db.fails(
      t,
      'SELECT TRY(refused(n)) FROM range(4) t(n)',
      plain,
      'a refusal while planning reads as any other error',
    );
    const lastRowOnly = "SELECT TRY(checked(s::BIGINT)) FROM unnest(['x', '3']) t(s)";
    await failsOncePlanned(() => setFault('bind'), /IO Error.*the model is missing/s, lastRowOnly);
    await failsOncePlanned(() => setFault('bind'), /IO Error.*the model is missing/s);
    const loseCache = () => rmSync(env.VGI_WORKER_CACHE_DIR, { recursive: true });
    await failsOncePlanned(() => [loseCache(), setFault('bind')], /IO Error.*the model is missing/s);
    await failsOncePlanned(() => setFault('init'), /IO Error.*the model is missing/s);
    await failsOncePlanned(() => writeFileSync(functions, 'export const = ;'), /IO Error.*Expected identifier/s);
    writeFileSync(functions, SOURCE);

    await failsOncePlanned(() => setFault('exit at 3'), EXITED);
    await failsOncePlanned(() => setFault('exit at bind'), EXITED);
    await failsOncePlanned(() => setFault('exit at 0'), /IO Error/);
    await failsOncePlanned(() => setFault('exit at 3'), EXITED, lastRowOnly);
  });
}
