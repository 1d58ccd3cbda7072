import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { stringify } from 'yaml';
import { printQuery } from '#lib/cli/output/print';
import { openEngine } from '#lib/duckdb/engine';
import { execute } from '#lib/pipeline/compile';
import { readPipeline } from '#lib/pipeline/definition/pipeline';
import { temporaryDirectory } from '../support/files.js';

const root = temporaryDirectory();
let folders = 0;

/** Writes files into a new folder, and gives its path. */
export function folderWith(files) {
  const folder = join(root, String(++folders));
  mkdirSync(folder);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

/** A group node. Aggregations are `name: [op, field, options]`. */
export function group(by, aggregations = {}) {
  const entries = Object.entries(aggregations).map(([name, [op, field, rest]]) => [name, { op, field, ...rest }]);
  return { type: 'data.group', config: { by, aggregations: Object.fromEntries(entries) } };
}

export const sort = (...by) => ({ type: 'data.sort', config: { by } });
export const filter = (where) => ({ type: 'data.filter', where });
export const map = (fields) => ({ type: 'data.map', fields });
export const limit = (count) => ({ type: 'data.limit', count });
export const sql = (query) => ({ type: 'data.sql', query });

/** The YAML of a source and the nodes after it. */
export function chain(source, nodes) {
  const all = [{ type: 'file.source', ...source }, ...nodes];
  return stringify({
    nodes: Object.fromEntries(all.map((node, at) => [`n${at}`, node])),
    edges: nodes.map((_, at) => `n${at}.${at ? 'output' : 'data'} -> n${at + 1}.input`),
  });
}

/** Runs pipelines in this process, and gives what `run` would print. */
export async function openRunner(t, config = { threads: '1' }) {
  const connection = await openEngine({ config });
  await connection.run("SET TimeZone = 'UTC'");
  t.teardown(() => connection.closeSync());
  /** What the last run would have said on stderr. */
  const notices = [];

  async function print(path, { format = 'csv', params = {}, inputs } = {}) {
    const pipeline = readPipeline(path, { inputs, params: new Map(Object.entries(params)) });
    const result = await execute(pipeline, { connection, isPrinted: true, copyFolder: root });
    notices.splice(0, notices.length, ...result.notices);
    let text = '';
    const output = new Writable({
      write(chunk, _, done) {
        text += chunk;
        done();
      },
    });
    await printQuery(connection, result.sql, { format, output });
    return text.trimEnd();
  }

  /** `data` is one file's content, or else the files by name. */
  function run(data, nodes, { format, source } = {}) {
    const { path = 'data.csv' } = source ?? {};
    const files = data.constructor === Object ? data : { [path]: data };
    return print(join(folderWith({ ...files, 'p.yaml': chain({ path, ...source }, nodes) }), 'p.yaml'), { format });
  }

  const lines = async (data, nodes, source) => (await run(data, nodes, { source })).split('\n').slice(1).join(' / ');
  return {
    connection,
    notices,
    print,
    /** The CSV lines below the header, joined by ` / `. */
    lines,
    /** The JSON text, without its layout. */
    json: async (data, nodes, source) => (await run(data, nodes, { source, format: 'json' })).replace(/\n */g, ''),
    /** The message of a run that must fail. */
    message: (data, nodes, source) =>
      lines(data, nodes, source).then(
        (text) => `no error, but: ${text}`,
        (error) => `${error.code} ${error.message}`,
      ),
  };
}
