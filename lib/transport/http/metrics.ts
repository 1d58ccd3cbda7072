import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { METHODS } from '../../../protocol/messages/index.js';
import type { Gauges } from '../pool/channel.js';
import { DISCOVERY_PATH, type Served } from './responder.js';

/** A caller chooses the route, and each value of a label takes memory for ever. So any other counts as `other`. */
const ROUTES = new Set([...Object.keys(METHODS), 'init/init', 'init/exchange', 'health', 'metrics', DISCOVERY_PATH]);

/** What `GET /metrics` shows. */
export class Metrics {
  readonly registry = new Registry();
  private readonly registers = [this.registry];

  private readonly requests = new Counter({
    name: 'vgi_requests_total',
    help: 'Requests that have been answered.',
    labelNames: ['route', 'outcome'],
    registers: this.registers,
  });
  private readonly seconds = new Histogram({
    name: 'vgi_request_duration_seconds',
    help: 'Time from the arrival of a request to its answer.',
    labelNames: ['route'],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60],
    registers: this.registers,
  });
  private readonly bytes = new Counter({
    name: 'vgi_body_bytes_total',
    help: 'Bytes of requests, once decompressed, and of replies.',
    labelNames: ['direction'],
    registers: this.registers,
  });
  readonly exits = new Counter({
    name: 'vgi_worker_exits_total',
    help: 'Pool processes that crashed or were killed.',
    registers: this.registers,
  });

  /** @param pool gives the latest report of each process */
  constructor(pool: () => readonly (Gauges | undefined)[]) {
    const total = (key: keyof Gauges): number => pool().reduce((sum, gauges) => sum + (gauges?.[key] ?? 0), 0);
    this.gauge('vgi_workers', 'Processes in the pool.', () => pool().length);
    this.gauge('vgi_open_streams', 'Streams that are open in the pool.', () => total('streamCount'));
    this.gauge('vgi_workers_resident_bytes', 'Resident memory of the whole pool.', () => total('residentBytes'));
    this.gauge('vgi_supervisor_resident_bytes', 'Resident memory of the supervisor.', () => process.memoryUsage.rss());
  }

  count({ route: asked = '', outcome, ms, requestBytes, replyBytes }: Served): void {
    const route = ROUTES.has(asked) ? asked : 'other';
    this.requests.inc({ route, outcome });
    this.seconds.observe({ route }, ms / 1000);
    this.bytes.inc({ direction: 'in' }, requestBytes);
    this.bytes.inc({ direction: 'out' }, replyBytes);
  }

  private gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({ name, help, registers: this.registers, collect: () => gauge.set(read()) });
  }
}
