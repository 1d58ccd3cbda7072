// What a pool process does for the supervisor of a socket: each conversation is one client's connection.
import type { Socket } from 'node:net';
import { Connection } from '../../../protocol/connection.js';
import { type Expectation, REPLY } from '../../../protocol/failure.js';
import { encodeSchema } from '../../../protocol/ipc/schema.js';
import type { Service } from '../../../protocol/service.js';
import { bindHistory } from '../bind-history.js';
import { withoutStreamingWindows } from '../listings.js';
import { type Role, tellSupervisor } from '../pool/member.js';

/**
 * The body of `data` is bytes from the client. After `last data`, the rest are to be read from the client's socket,
 * which the supervisor hands over. `close` says that the client has left.
 */
export type SocketQuestion = 'data' | 'last data' | 'close';

/** Its body is for the client. */
export interface SocketAnswer {
  /** Set when it changes: the stream that the client reads once it has this body, with the schema's frame in base64. */
  readonly openStream?: { readonly isScalar: boolean; readonly schema?: string } | null;
  /** Why nothing more of this client's will be served. */
  readonly refusal?: string;
  /** Ends the conversation. */
  readonly hasLeft?: true;
}

export class Connections implements Role<SocketQuestion> {
  private readonly service: Service;
  private readonly clients = new Map<number, Client>();

  constructor(service: Service) {
    this.service = withoutStreamingWindows(service);
  }

  onQuestion(id: number, question: SocketQuestion, bytes: Buffer): void {
    if (question === 'close') return void this.close(id);
    if (!this.clients.has(id)) this.clients.set(id, new Client(id, this.service));
    this.clients.get(id)?.receive(bytes);
    if (question === 'last data') this.clients.get(id)?.awaitSocket();
  }

  onEnded(id: number): void {
    void this.clients.get(id)?.connection.abandon();
    this.clients.delete(id);
  }

  onSocket(id: number, socket: Socket): void {
    socket.on('close', () => this.close(id)).on('error', () => {});
    const client = this.clients.get(id);
    if (client) client.takeOver(socket);
    else socket.destroy();
  }

  failNow(error: unknown): void {
    for (const { connection } of this.clients.values()) connection.failForExit(error);
  }

  async shutdown(): Promise<void> {
    await Promise.all([...this.clients.values()].map(({ connection }) => connection.abandon()));
    await this.service.shutdown();
  }

  private async close(id: number): Promise<void> {
    await this.clients.get(id)?.connection.abandon();
    this.clients.delete(id);
    tellSupervisor<SocketAnswer>({ id, data: { hasLeft: true }, isLast: true });
  }
}

class Client {
  readonly connection: Connection;
  private socket: Socket | undefined;
  private expected = REPLY;
  /** What the supervisor was last told. */
  private reported = REPLY;
  /** A scalar's schema waits for its first answer, which saves a short query one pass through the supervisor. */
  private heldSchema: readonly Buffer[] | undefined;
  private hasLastData = false;
  private isRefused = false;

  constructor(
    private readonly id: number,
    private readonly service: Service,
  ) {
    this.connection = new Connection(service, {
      send: (frames, isPartial) => this.send(frames, isPartial),
      onExpectation: (expected) => {
        this.expected = expected;
      },
      bindHistory,
    });
    this.connection.served.catch((error) => this.refuse(error));
  }

  receive(bytes: Buffer): void {
    try {
      if (!this.isRefused) this.connection.receive(bytes);
    } catch (error) {
      this.refuse(error);
    }
  }

  awaitSocket(): void {
    this.hasLastData = true;
    this.socket?.resume();
  }

  takeOver(socket: Socket): void {
    if (!this.hasLastData) socket.pause();
    this.socket = socket.on('data', (bytes) => this.receive(bytes));
  }

  private send(frames: readonly Buffer[], isPartial: boolean): void {
    const { id, socket, expected, reported, heldSchema } = this;
    if (socket) return void socket.write(frames.length === 1 ? (frames[0] as Buffer) : Buffer.concat(frames));
    const isScalarSchema = isPartial && expected.schema && reported.part === 'scalar row' && !reported.schema;
    this.heldSchema = isScalarSchema && !heldSchema ? frames : undefined;
    if (this.heldSchema) return;
    const data = expected === reported ? {} : { openStream: openStreamOf(expected) };
    this.reported = expected;
    tellSupervisor<SocketAnswer>({ id, data, isPartial }, heldSchema ? [...heldSchema, ...frames] : frames);
  }

  private refuse(error: unknown): void {
    this.isRefused = true;
    this.socket?.destroy();
    tellSupervisor<SocketAnswer>({ id: this.id, data: { refusal: this.service.describeError(error) } });
    void this.connection.abandon();
  }
}

function openStreamOf({ part, schema }: Expectation): SocketAnswer['openStream'] {
  if (part !== 'batch' && part !== 'scalar batch' && part !== 'scalar row') return null;
  return { isScalar: part !== 'batch', schema: schema && encodeSchema(schema).toString('base64') };
}
