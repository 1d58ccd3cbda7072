import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { WireBatch } from '../../protocol/ipc/array-data.js';
import { Schema } from '../../protocol/ipc/arrow.js';
import { decodeStream, encodeStream } from '../../protocol/ipc/stream.js';
import { BindRequest, InitRequest } from '../../protocol/messages/functions.js';
import type { Written } from '../../protocol/record.js';
import type { Handlers, Service, Stream } from '../../protocol/service.js';
import { readColumns } from '../types/columns/read.js';
import { createWorker } from '../worker.js';
import type { Fields } from './options.js';
import type { TestCall } from './test-call.js';

type InitFields = Partial<Written<typeof InitRequest>>;

/** Stands where DuckDB would: opens a worker's streams, and gathers the rows that they give. */
export class Client {
  readonly rows: Fields[] = [];
  readonly handlers: Handlers;

  private constructor(
    private readonly service: Service,
    private readonly test: TestCall,
    private readonly outputSchema: InitFields['output_schema'],
  ) {
    this.handlers = service.handlers as Handlers;
  }

  /** Binds the call in a worker of its own, and gives the rows that `drive` gathered. */
  static async run(test: TestCall, drive: (client: Client) => Promise<unknown>): Promise<Fields[]> {
    // The store makes its directory only if something is stored.
    const store = join(tmpdir(), `vgi-worker-test-${randomUUID()}`);
    const service = createWorker({ code: async () => test.code, store, host: { isTest: true } });
    try {
      const reply = await (service.handlers as Handlers).bind(BindRequest.decode(test.bindCall), test.call);
      const client = new Client(service, test, reply.output_schema);
      await drive(client);
      return client.rows;
    } finally {
      await service.shutdown();
      rmSync(store, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  /** Sends each of the batches, and gives the execution's id. */
  exchange(fields: InitFields, batches: Iterable<Uint8Array>): Promise<Buffer> {
    return this.withStream(fields, async (stream) => {
      for (const batch of batches) this.gather(stream, await stream.answer(decodeStream(batch)));
      return 'complete';
    });
  }

  /** Reads a stream to its end, or until there are `limit` rows. */
  async produce(fields: InitFields, limit = Infinity): Promise<void> {
    const tick = decodeStream(encodeStream(new Schema([]), { rowCount: 0, columns: [] }));
    await this.withStream(fields, async (stream) => {
      while (this.rows.length < limit) {
        const batch = await stream.answer(tick);
        if (!batch) return 'complete';
        this.gather(stream, batch);
      }
      this.rows.length = limit;
      return 'abandoned';
    });
  }

  private async withStream(
    fields: InitFields,
    use: (stream: Stream) => Promise<'complete' | 'abandoned'>,
  ): Promise<Buffer> {
    const { bindCall, call } = this.test;
    const request = InitRequest.encode({ bind_call: bindCall, output_schema: this.outputSchema, ...fields });
    const stream = await this.service.init(InitRequest.decode(request), call);
    let ending: 'complete' | 'abandoned' = 'abandoned';
    try {
      ending = await use(stream);
    } finally {
      if (ending === 'abandoned') call.abort();
      await stream.close?.(ending);
    }
    return stream.header.execution_id as Buffer;
  }

  private gather({ schema }: Stream, answer: WireBatch | null): void {
    if (!answer) return;
    const batch = decodeStream(encodeStream(schema, answer));
    const columns = readColumns(batch.schema.fields, batch.columns);
    for (let row = 0; row < batch.rowCount; row++) {
      this.rows.push(Object.fromEntries(columns.map(([name, values]) => [name, values[row]])));
    }
  }
}
