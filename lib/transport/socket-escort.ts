// The extension takes a closed socket for the end of a scan, and no process can prevent its own SIGKILL. So a socket that
// carries rows is handed to a small second process, the escort, which runs no author's code. It passes on whole answers
// only, and if the server vanishes it sends the error that the server left with it.
import { type ChildProcess, fork } from 'node:child_process';
import type { Socket } from 'node:net';

/** How long an escort that has outlived its server waits for clients to come and read their errors. */
const LINGER_MS = 60 * 60_000;

/** From the server. The first for each id comes with the socket. */
interface Order {
  readonly id: number;
  readonly bytes?: Uint8Array;
  /** What to send if these bytes turn out to be the server's last. */
  readonly lastWords?: Uint8Array;
  readonly hangsUp?: boolean;
}

/** To the server. */
interface Report {
  readonly id: number;
  readonly event: 'adopted' | 'data' | 'close';
  readonly bytes?: Buffer;
}

export interface LineListener {
  onData(bytes: Buffer): void;
  onClose(): void;
}

/** A client's socket, wherever it is. */
export interface Line {
  send(frames: readonly Buffer[], lastWords?: Uint8Array): void;
  hangUp(): void;
}

/** The server's side. The process is started for the first scan. */
export class Escort {
  private child: ChildProcess | undefined;
  private readonly listeners = new Map<number, (report: Report) => void>();
  private lastId = 0;

  /** Nothing may be on its way to or from `socket`. Afterwards only the line is of use. */
  adopt(socket: Socket, listener: LineListener): Promise<Line> {
    this.child ??= this.start();
    const { child } = this;
    const id = ++this.lastId;
    const order = (fields: Omit<Order, 'id'>): void => void child.send({ id, ...fields }, () => {});
    const line: Line = {
      send: (frames, lastWords) => order({ bytes: Buffer.concat(frames), lastWords }),
      hangUp: () => order({ hangsUp: true }),
    };
    return new Promise((resolve) => {
      this.listeners.set(id, ({ event, bytes }) => {
        if (bytes) return listener.onData(bytes);
        resolve(line);
        if (event !== 'close') return;
        this.listeners.delete(id);
        listener.onClose();
      });
      child.send({ id }, socket, () => {});
    });
  }

  private start(): ChildProcess {
    const child = fork(process.argv[1] as string, ['--escort-sockets'], {
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      // Out of reach of a signal to the server's process group.
      detached: true,
    });
    const onGone = (): void => {
      if (this.child !== child) return;
      this.child = undefined;
      for (const [id, listener] of this.listeners) listener({ id, event: 'close' });
    };
    child.on('message', (report: Report) => this.listeners.get(report.id)?.(report));
    return child.on('error', onGone).on('disconnect', onGone);
  }
}

/** The escort's side. It ends when the server and the last client have gone. */
export function runEscort(): void {
  const clients = new Map<number, { readonly socket: Socket; lastWords?: Uint8Array }>();
  const report = (message: Report): void => void process.send?.(message, () => {});

  function adopt(id: number, socket: Socket): void {
    clients.set(id, { socket });
    socket.on('error', () => {});
    socket.on('data', (bytes) => report({ id, event: 'data', bytes }));
    socket.on('close', () => {
      clients.delete(id);
      report({ id, event: 'close' });
    });
    report({ id, event: 'adopted' });
  }

  process.on('message', ({ id, bytes, lastWords, hangsUp }: Order, socket) => {
    if (socket) return adopt(id, socket as Socket);
    const client = clients.get(id);
    if (!client) return report({ id, event: 'close' });
    if (hangsUp) return void client.socket.end(client.lastWords ?? '');
    client.lastWords = lastWords;
    if (bytes) client.socket.write(bytes);
  });
  process.on('disconnect', () => {
    // Reading goes on, because a tick that cannot be written also passes for the end of the scan.
    for (const { socket, lastWords } of clients.values()) socket.end(lastWords ?? '');
    setTimeout(() => process.exit(), LINGER_MS).unref();
  });
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => {});
}
