import {
  type Attributes,
  type BatchObservableResult,
  createNoopMeter,
  type Meter,
  type MeterProvider,
  metrics,
} from "@opentelemetry/api";
import type { Batch, Ctx, EngineInfo, Send } from "@scallion/kernel";
import * as conventions from "./conventions.ts";

/** When a send is due, by the sender's clock, for the wait time. */
const DUE_HEADER = "scallion-due";

type GroupRow = {
  stream: string;
  group: string | undefined;
  lag: number;
  pending: number;
  dead: number;
  oldestAge: number;
};
type Observed = EngineInfo & { readonly name?: string; stats?(): Promise<Record<string, number> | GroupRow[]> };

const secondsSince = (start: number) => (performance.now() - start) / 1000;

function instrumentsOf(meter: Meter) {
  const { METRICS, BUCKETS } = conventions;
  const timer = (name: string) =>
    meter.createHistogram(name, { unit: "s", advice: { explicitBucketBoundaries: BUCKETS } });
  return {
    meter,
    sent: meter.createCounter(METRICS.sent, { unit: "{message}" }),
    consumed: meter.createCounter(METRICS.consumed, { unit: "{message}" }),
    sending: timer(METRICS.sending),
    processing: timer(METRICS.processing),
    waiting: timer(METRICS.waiting),
    depth: meter.createObservableGauge(METRICS.depth, { unit: "{message}" }),
    lag: meter.createObservableGauge(METRICS.lag, { unit: "{message}" }),
    oldestAge: meter.createObservableGauge(METRICS.oldestAge, { unit: "s" }),
  };
}

/** Each `begin` method gives the way to end what it measures, or undefined while no SDK is there to hear of it. */
export class Meters {
  readonly #provider: MeterProvider | undefined;
  readonly #engines = new Set<Observed>();
  #made: ReturnType<typeof instrumentsOf> | undefined;

  constructor(provider: MeterProvider | undefined) {
    this.#provider = provider;
  }

  /** Made on first use, because a meter from before the SDK was registered stays mute. */
  get #instruments(): ReturnType<typeof instrumentsOf> | undefined {
    if (this.#made) return this.#made;
    const meter = (this.#provider ?? metrics.getMeterProvider()).getMeter(conventions.SCOPE);
    if (meter !== createNoopMeter()) this.#made = instrumentsOf(meter);
    return this.#made;
  }

  attach(engine: EngineInfo): void {
    this.#engines.add(engine);
  }

  /** Only a process with a worker reads the gauges, since each reading asks the server. */
  setObserving(observing: boolean): void {
    const all = this.#instruments;
    all?.meter[observing ? "addBatchObservableCallback" : "removeBatchObservableCallback"](this.#observe, [
      all.depth,
      all.lag,
      all.oldestAge,
    ]);
  }

  beginSend(send: Send): ((errorType: string | undefined) => void) | undefined {
    const all = this.#instruments;
    if (!all) return undefined;
    const { delay, runAt, debounce } = send.options as {
      delay?: unknown;
      runAt?: unknown;
      debounce?: { period?: unknown };
    };
    const due = Math.max(Date.now() + Number(delay ?? debounce?.period ?? 0), Number(runAt ?? 0));
    if (Number.isFinite(due)) send.headers[DUE_HEADER] = String(due);
    const start = performance.now();
    return (errorType) => {
      const attributes = conventions.metricAttributes("send", send, errorType);
      all.sent.add(1, attributes);
      all.sending.record(secondsSince(start), attributes);
    };
  }

  beginProcess(work: Ctx | Batch): ((errorType: string | undefined) => void) | undefined {
    const all = this.#instruments;
    if (!all) return undefined;
    const attributes = conventions.metricAttributes("process", work, undefined);
    const items = "items" in work && !("parse" in work) ? work.items : [work as Ctx & { resumed?: boolean }];
    all.consumed.add(items.length, attributes);
    for (const item of items) {
      const due = Number(item.headers[DUE_HEADER]);
      if (due > 0 && item.attempt === 1 && !("resumed" in item && item.resumed))
        all.waiting.record(Math.max(0, Date.now() - due) / 1000, attributes);
    }
    const start = performance.now();
    return (errorType) =>
      all.processing.record(secondsSince(start), conventions.metricAttributes("process", work, errorType));
  }

  readonly #observe = async (result: BatchObservableResult): Promise<void> => {
    const { depth, lag, oldestAge } = this.#instruments as ReturnType<typeof instrumentsOf>;
    const read = async (engine: Observed) => {
      const stats = (await engine.stats?.()) ?? [];
      const depths = (counts: Record<string, number>, attributes: Attributes) => {
        for (const [status, count] of Object.entries(counts))
          result.observe(depth, count, { ...attributes, ...conventions.status(status) });
      };
      if (!Array.isArray(stats)) return depths(stats, conventions.engineAttributes(engine));
      for (const row of stats) {
        const attributes = conventions.groupAttributes(row);
        depths({ pending: row.pending, failed: row.dead }, attributes);
        result.observe(lag, row.lag, attributes);
        result.observe(oldestAge, row.oldestAge / 1000, attributes);
      }
    };
    // One server that is down must not hide the others.
    await Promise.allSettled([...this.#engines].map(read));
  };
}
