// What a pool process does for the supervisor of a socket: each conversation is one client's connection.
import type { Socket } from 'node:net';
import type { Call } from '../../../protocol/call.js';
import { Connection } from '../../../protocol/connection.js';
import { type Expectation, REPLY } from '../../../protocol/failure.js';
import { encodeSchema } from '../../../protocol/ipc/schema.js';
import type { Service } from '../../../protocol/service.js';
import { bindHistory } from '../bind-history.js';
import { withoutStreamingWindows } from '../listings.js';
import { type Role, tellSupervisor } from '../pool/member.js';
import { watchingResumable } from '../resumable.js';

/**
 * DuckDB notices a scalar's missing answer, so a scalar's stream needs no supervisor. Passing through it would take a
 * third of a cheap function's speed, and after this many answers that outweighs the cost of taking over the socket.
 */
const ANSWERS_BEFORE_HANDOVER = 8;

/** The body of `data` is bytes from the client. `close` says that the client has left. */
export type SocketQuestion = 'data' | 'close';

/** Its body is for the client. */
export interface SocketAnswer {
  /** Set when it changes: the stream that the client reads once it has this body, with the schema's frame in base64. */
  readonly openStream?: { readonly isScalar: boolean; readonly schema?: string } | null;
  /** Why nothing more of this client's will be served. */
  readonly refusal?: string;
  /** Asks for the client's socket, while the client is waiting for an answer. */
  readonly wantsSocket?: true;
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
  }

  onSocket(id: number, socket: Socket): void {
    socket.on('close', () => this.close(id)).on('error', () => {});
    this.clients.get(id)?.takeOver(socket);
  }

  failNow(error: unknown): void {
    for (const client of this.clients.values()) client.failNow(error);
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
  private resumable: Call | undefined;
  private socket: Socket | undefined;
  /** The answer that waits for the socket to arrive. */
  private held: readonly Buffer[] = [];
  private expected = REPLY;
  /** What the supervisor was last told. */
  private reported = REPLY;
  private scalarAnswerCount = 0;
  private isRefused = false;

  constructor(
    private readonly id: number,
    private readonly service: Service,
  ) {
    const watched = watchingResumable(service, (running) => {
      this.resumable = running;
    });
    this.connection = new Connection(watched, {
      send: (frames) => this.send(frames),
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

  failNow(error: unknown): void {
    if (this.resumable) this.resumable.abort(error);
    else this.connection.failNow(error);
  }

  takeOver(socket: Socket): void {
    this.socket = socket.on('data', (bytes) => this.receive(bytes));
    this.send(this.held);
  }

  private send(frames: readonly Buffer[]): void {
    const { id, socket, expected } = this;
    if (socket) return void socket.write(frames.length === 1 ? (frames[0] as Buffer) : Buffer.concat(frames));
    if (expected.part === 'scalar batch' && ++this.scalarAnswerCount === ANSWERS_BEFORE_HANDOVER) {
      this.held = frames;
      return void tellSupervisor<SocketAnswer>({ id, data: { wantsSocket: true } });
    }
    const data = expected === this.reported ? {} : { openStream: openStreamOf(expected) };
    this.reported = expected;
    tellSupervisor<SocketAnswer>({ id, data }, frames);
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
