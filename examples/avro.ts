// COPY sales TO 'sales.avro' (FORMAT 'fns.avro', codec 'deflate');
import { createReadStream, createWriteStream, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import avsc from 'avsc';
import { type Columns, copyFormat, ENUM, named, toPlain } from 'vgi-worker';

const AVRO_TYPES: Readonly<Record<string, string>> = {
  BOOLEAN: 'boolean',
  INTEGER: 'int',
  BIGINT: 'long',
  FLOAT: 'float',
  DOUBLE: 'double',
  VARCHAR: 'string',
};

function recordType(columns: Columns): avsc.Type {
  const fields = Object.entries(columns).map(([name, type]) => {
    const avroType = AVRO_TYPES[type.id];
    if (!avroType) throw new Error(`${name} is a ${type}: cast it to one of ${Object.keys(AVRO_TYPES).join(', ')}`);
    return { name, type: ['null', avroType] };
  });
  return avsc.Type.forSchema({ type: 'record', name: 'Row', fields });
}

/** The library reads a file that was cut short as though it were whole. A whole one ends with its header's marker. */
async function requireWhole(path: string): Promise<void> {
  const marker: Buffer | undefined = avsc.extractFileHeader(path)?.sync;
  const ending = marker && (await buffer(createReadStream(path, { start: statSync(path).size - marker.length })));
  if (!ending || !marker.equals(ending)) throw new Error(`${path} is truncated, or is not an Avro file`);
}

export const avro = copyFormat({
  description: 'Apache Avro container files, whose fields are matched to columns by name',
  options: { codec: named(ENUM(['null', 'deflate']), 'deflate') },
  async *read(path, { columns }) {
    await requireWhole(path);
    const records = new avsc.streams.BlockDecoder();
    // A failure destroys `records`, which makes the loop throw it.
    pipeline(createReadStream(path), records).catch(() => {});
    const names = Object.keys(columns);
    for await (const record of records) yield Object.fromEntries(names.map((name) => [name, record[name]]));
  },
  async write(path, { input, columns, args }) {
    async function* records() {
      for await (const batch of input) yield* toPlain([...batch]);
    }
    const encoder = new avsc.streams.BlockEncoder(recordType(columns), { codec: args.codec, writeHeader: true });
    await pipeline(records, encoder, createWriteStream(path));
  },
});
