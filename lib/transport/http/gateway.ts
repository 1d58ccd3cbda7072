// What a pool process does for the supervisor of an HTTP server: it turns separate requests into the calls and streams
// of a service. The supervisor sends each to its owner, so a repeat always meets the memory of its first arrival.
import type { Socket } from 'node:net';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { Call } from '../../../protocol/call.js';
import { dispatch } from '../../../protocol/dispatch.js';
import { badRequest } from '../../../protocol/errors.js';
import { splitFrames } from '../../../protocol/ipc/frame.js';
import { decodeStream } from '../../../protocol/ipc/stream.js';
import { BindRequest } from '../../../protocol/messages/functions.js';
import {
  executionIdOf,
  fieldsOf,
  notImplemented,
  parseRequest,
  RESUMABLE_METHODS,
  type Request,
  routingOf,
} from '../../../protocol/request.js';
import type { Service } from '../../../protocol/service.js';
import { withoutStreamingWindows, withSingleSinks } from '../listings.js';
import { type Role, tellSupervisor } from '../pool/member.js';
import { Borrower, type Host, type LoanReport, type LoanTerms } from './borrower.js';
import { encodeOwner, IdSigner, type Owner } from './ids.js';
import { type AssignedJob, errorReply, failedReply, type Job, okReply, type Reply, userOf } from './job.js';
import { Repeats } from './repeats.js';
import type { BodyLimits } from './responder.js';
import { type Opened, type StreamLimits, Streams } from './streams.js';

/** A job with its body set apart, or to load the functions and say whether that worked, or to give back a connection. */
export type HttpQuestion = Omit<AssignedJob, 'body'> | 'load' | 'recall';
export type HttpAnswer = JobAnswer | LoanReport;
export type JobAnswer = Omit<Reply, 'body'> & Progress;

/** What tells a server that is stopping whether to wait for this process. */
export interface Progress {
  readonly producerCount: number;
}

export interface GatewayOptions extends Owner, StreamLimits, BodyLimits {}

type Respond = (reply: Reply) => void;

export class Gateway implements Role<HttpQuestion>, Host {
  private readonly service: Service;
  private readonly owner: Buffer;
  private readonly streams: Streams;
  private readonly repeats = new Repeats();
  private readonly calls = new Set<Call>();
  private readonly borrower: Borrower;
  /** With their routes. */
  private readonly unanswered = new Map<Respond, string>();

  constructor(
    service: Service,
    private readonly options: GatewayOptions,
  ) {
    this.service = withSingleSinks(withoutStreamingWindows(service));
    this.owner = encodeOwner(options);
    this.streams = new Streams(this.owner, options);
    this.borrower = new Borrower(this, options);
  }

  get streamCount(): number {
    return this.streams.count;
  }

  get producerCount(): number {
    return this.streams.producerCount;
  }

  onQuestion(id: number, question: HttpQuestion, body: Buffer): void {
    const respond: Respond = ({ body, outcome, mark }) => {
      const data = { outcome, mark, producerCount: this.producerCount };
      tellSupervisor<JobAnswer>({ id, data, isLast: true }, [body]);
    };
    if (question === 'recall') this.borrower.giveBack(id);
    else if (question === 'load') this.answerWith(respond, '', () => this.load());
    else this.perform({ ...question, body: Buffer.from(body) }, respond);
  }

  onSocket(id: number, socket: Socket, terms: unknown): void {
    this.borrower.borrow(id, socket, terms as LoanTerms);
  }

  perform(job: AssignedJob, respond: Respond): void {
    this.answerWith(respond, job.route, () => this.serve(job));
  }

  failNow(error: unknown): void {
    for (const [respond, route] of this.unanswered) {
      if (!RESUMABLE_METHODS.includes(route)) this.answer(respond, failedReply(error));
    }
    this.borrower.giveBack();
    for (const call of this.calls) call.abort(error);
  }

  async shutdown(): Promise<void> {
    for (const call of this.calls) call.abort();
    await this.streams.abandonAll();
    await this.service.shutdown();
  }

  private answerWith(respond: Respond, route: string, work: () => Promise<Reply>): void {
    this.unanswered.set(respond, route);
    work().then(
      (reply) => this.answer(respond, reply),
      (error) => this.answer(respond, failedReply(error)),
    );
  }

  private answer(respond: Respond, reply: Reply): void {
    if (this.unanswered.delete(respond)) respond(reply);
  }

  private async load(): Promise<Reply> {
    await this.service.handlers.catalog_version?.({ attach_opaque_data: null }, new Call());
    return okReply([]);
  }

  private async serve(job: AssignedJob): Promise<Reply> {
    const reply = await (job.route === 'init/exchange'
      ? this.streams.take(job, decodeStream(job.body), (opening) => this.reopenScalar(job, opening))
      : this.serveCall(job));
    if (reply.body.length <= job.maxReplyBytes) return reply;
    throw new Error(
      `A reply of ${reply.body.length} bytes cannot be split, and DuckDB takes ${job.maxReplyBytes} at most. ` +
        'Raise vgi_http_accepted_max_response_bytes, or return less for each batch of input',
    );
  }

  private async serveCall(job: AssignedJob): Promise<Reply> {
    const signed = parseRequest(splitFrames(job.body));
    if (job.route !== (signed.method === 'init' ? 'init/init' : signed.method)) {
      throw badRequest(`a request for ${signed.method} was sent to the URL of another method`);
    }
    const signer = new IdSigner({
      owner: this.owner,
      secret: job.secret,
      user: userOf(job),
      executionId: executionIdOf(signed),
    });
    const request = { ...signed, fields: signer.verifyAll(fieldsOf(signed), signed.fields) } as Request;
    const run = (): Promise<Reply> => this.run(job, request, signer);

    const { repeats } = this;
    const { replay, endsExecution, isLocal } = routingOf(request);
    if (isLocal) throw notImplemented(request.method);
    const execution = nameOf(executionIdOf(request));
    if (endsExecution) repeats.forget(execution);
    switch (replay) {
      case 'safe':
        return run();
      case 'once':
        return repeats.once(execution, job, run);
      case 'cookie':
        return repeats.aggregateCall(execution, job, run);
      case 'sink':
        return repeats.sinkCall(execution, (request.fields as { batch_index: number | null }).batch_index, job, run);
    }
  }

  private async run(job: Job, request: Request, signer: IdSigner): Promise<Reply> {
    const call = new Call(job.auth);
    this.calls.add(call);
    try {
      if (request.method === 'init') return await this.openStream(job, request, call, signer);
      const { frames } = await dispatch(this.service, request, call, (fields, reply) => signer.signAll(fields, reply));
      // Delivery no longer matters: while this process lives it deals with a repeat itself, and after that nobody does.
      call.markReplied();
      return okReply(frames);
    } catch (error) {
      return errorReply(error, { call, mustEscapeTry: request.isScalar });
    } finally {
      this.calls.delete(call);
    }
  }

  private async openStream(
    job: Job,
    request: Request & { method: 'init' },
    call: Call,
    signer: IdSigner,
  ): Promise<Reply> {
    const { isScalar, fields } = request;
    const substreamOf = (id: Uint8Array | null): string => `${nameOf(id)} ${nameOf(fields.substream_id)}`;
    if (fields.phase === 'FINALIZE' && fields.execution_id)
      await this.streams.endInput(substreamOf(fields.execution_id));
    return this.streams.withPlace(async () => {
      const outcome = await dispatch(this.service, request, call, (types, header) => signer.signAll(types, header));
      const stream = outcome.stream as Opened['stream'];
      const id = stream.header.execution_id as Uint8Array;
      if (fields.phase === 'TABLE_BUFFERING' && fields.execution_id) {
        this.repeats.openSink(nameOf(id), { isCopy: BindRequest.decode(fields.bind_call).copy_to !== null });
      }
      const opened = { stream, call, isScalar, substream: fields.phase === 'INPUT' ? substreamOf(id) : undefined };
      // The client only gets back what it sent, so this needs no signature.
      const opening = isScalar ? deflateRawSync(job.body, { level: 1 }).toString('base64') : undefined;
      return okReply([...outcome.frames, ...this.streams.start(job, opened, opening)]);
    });
  }

  private async reopenScalar({ auth }: Job, opening: string): Promise<Opened> {
    const body = inflateRawSync(Buffer.from(opening, 'base64'), { maxOutputLength: this.options.maxDecompressedBytes });
    const request = parseRequest(splitFrames(body));
    if (request.method !== 'init' || !request.isScalar || request.fields.execution_id) {
      throw badRequest("only a scalar's stream can be opened again");
    }
    const call = new Call(auth);
    const { stream } = await dispatch(this.service, request, call);
    return { stream: stream as Opened['stream'], call, isScalar: true };
  }
}

function nameOf(id: Uint8Array | null): string {
  return id ? Buffer.from(id).toString('latin1') : '';
}
