// Which process a request is for. Only its body tells.
import { splitFrames } from '../../../protocol/ipc/frame.js';
import { executionIdOf, opensExecution, parseRequest, routingOf } from '../../../protocol/request.js';
import { type Owner, ownerOf } from './ids.js';
import type { Job } from './job.js';
import { TOKEN_KEY } from './streams.js';

export interface Destination {
  /** The only process that can serve the request. */
  readonly owner?: Owner;
  /** A process that should serve it, if that one is at hand. */
  readonly preferred?: Owner;
  /** Whether the process that serves it can expect more from the same query. */
  readonly hasMoreTurns?: boolean;
  /** Whether it adds a stream to an execution that has one, so that the two can run side by side. */
  readonly isParallel?: boolean;
}

/** What is known of the connection on which a request arrives. */
export interface Circumstances {
  /** Whether the server has no other connection in use. */
  readonly isAlone: boolean;
  /** Whether the connection's last request was part of no execution. */
  readonly isPlanning: boolean;
}

/**
 * Whether a request begins work that may run beside what its connection began before. An execution that a lone client
 * opens straight after its planning competes with nothing. Any other may be a second thread's, or another query's.
 */
export function needsOwnProcess(destination: Destination, { isAlone, isPlanning }: Circumstances): boolean {
  return destination.hasMoreTurns === true && !(isAlone && isPlanning && !destination.isParallel);
}

export function destinationOf({ route, body }: Job): Destination {
  try {
    const frames = splitFrames(body);
    if (route === 'init/exchange') {
      const batch = frames.find((frame) => frame.kind === 'batch');
      const token = batch?.kind === 'batch' ? batch.header.metadata.get(TOKEN_KEY) : undefined;
      return { owner: ownerOf(Buffer.from(token ?? '', 'base64')), hasMoreTurns: true };
    }
    const request = parseRequest(frames);
    const { affinity, endsExecution } = routingOf(request);
    const id = executionIdOf(request);
    if (id && affinity === 'owner') return { owner: ownerOf(id), hasMoreTurns: !endsExecution };
    // The owner can then forget the execution's calls at once.
    if (id && endsExecution) return { preferred: ownerOf(id) };
    return { hasMoreTurns: opensExecution(request), isParallel: id !== null && request.method === 'init' };
  } catch {
    // Any process can say what is wrong with it.
    return {};
  }
}
