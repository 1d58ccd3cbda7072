import type { Socket } from 'node:net';
import { Connection } from '../../protocol/connection.js';
import { failureFrames } from '../../protocol/failure.js';
import { END_OF_STREAM } from '../../protocol/ipc/frame.js';
import type { Service, Stream } from '../../protocol/service.js';
import { isRefusedAgain } from './refused-binds.js';
import type { Escort, Line, LineListener } from './socket-escort.js';

const VANISHED = 'the worker process was killed or crashed before it had sent all rows';

/** Serves one client of a shared socket. `onClose` runs when that client has left. */
export function serveClient(service: Service, socket: Socket, escort: Escort, onClose: () => void): Connection {
  let line = directLine(socket);
  let isEscorted = false;
  /** Fails the stream that is open. */
  let lastWords: Buffer | undefined;
  let isScalar = false;
  let hasSchema = false;
  let openStream: Stream | undefined;

  const listener: LineListener = {
    onClose,
    onData(bytes) {
      try {
        connection.receive(bytes);
      } catch (error) {
        process.stderr.write(`vgi-worker: ${service.describeError(error)}\n`);
        line.hangUp();
      }
    },
  };

  async function protect(stream: Stream): Promise<void> {
    openStream = stream;
    if (isEscorted || !socket.writable) return;
    isEscorted = true;
    line = await escort.adopt(socket, listener);
  }

  const init: Service['init'] = async (request, call) => {
    const stream = await service.init(request, call);
    // DuckDB notices a scalar's missing answer, and a sink's stream has no rows.
    if (!isScalar && request.phase !== 'TABLE_BUFFERING') await protect(stream);
    if (!call.isAborted) return stream;
    await stream.close?.('abandoned');
    throw new Error('the client is gone');
  };
  const connection = new Connection(
    { ...service, init },
    {
      send(frames) {
        const schema = frames.at(-1) === END_OF_STREAM ? undefined : openStream?.schema;
        if (openStream && (!schema || !hasSchema)) {
          lastWords = Buffer.concat(failureFrames({ part: 'batch', schema }, { message: VANISHED }));
        }
        hasSchema = schema !== undefined;
        line.send(frames, lastWords);
      },
      onExpectation({ part }) {
        isScalar = part === 'scalar header';
      },
      isRefusedAgain,
    },
  );
  connection.served.catch(() => line.hangUp());
  socket.on('data', listener.onData).on('close', onClose);
  socket.on('error', () => {});
  return connection;
}

function directLine(socket: Socket): Line {
  return {
    send(frames) {
      socket.cork();
      for (const frame of frames) socket.write(frame);
      socket.uncork();
    },
    hangUp: () => socket.destroy(),
  };
}
