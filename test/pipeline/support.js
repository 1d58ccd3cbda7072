import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { stringify } from 'yaml';
import { printQuery } from '#lib/cli/output/print';
import { openEngine } from '#lib/duckdb/engine';
import { readPipeline } from '#lib/pipeline/definition/pipeline';
import { execute } from '#lib/pipeline/execute';
import { temporaryDirectory } from '../support/sql.js';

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

/** The YAML of a source and the nodes after it. */
export function chain(source, nodes) {
  const all = [{ type: 'file.source', ...source }, ...nodes];
  return stringify({
    nodes: Object.fromEntries(all.map((node, at) => [`n${at}`, node])),
    edges: nodes.map((_, at) => `n${at}.${at ? 'output' : 'data'} -> n${at + 1}.input`),
  });
}

/** Runs pipelines in this process, and gives what `run` would print. */
export async function openRunner(t, config) {
  const connection = await openEngine({ config });
  t.teardown(() => connection.closeSync());

  async function print(path, { format = 'csv', survey } = {}) {
    const result = await execute(readPipeline(path).steps, { connection, printed: true }, survey);
    let text = '';
    const output = new Writable({
      write(chunk, _, done) {
        text += chunk;
        done();
      },
    });
    await printQuery(connection, result, { format, output });
    return text.trimEnd();
  }

  function run(data, nodes, { format, survey, source } = {}) {
    const { path = 'data.csv' } = source ?? {};
    const folder = folderWith({ [path]: data, 'p.yaml': chain({ path, ...source }, nodes) });
    return print(join(folder, 'p.yaml'), { format, survey });
  }

  return {
    connection,
    print,
    /** The CSV lines below the header, joined by ` / `. */
    lines: async (data, nodes, source) => (await run(data, nodes, { source })).split('\n').slice(1).join(' / '),
    /** The JSON text, without its layout. */
    json: async (data, nodes, source) => (await run(data, nodes, { source, format: 'json' })).replace(/\n */g, ''),
    /** The message of a run that must fail. */
    message: (data, nodes, source) =>
      run(data, nodes, { source }).then(
        (text) => `no error, but: ${text}`,
        (error) => `${error.name} ${error.message}`,
      ),
  };
}
