import type { Workload } from "./contestant.ts";
import { drain, recover, send, stepsIn, type Trial } from "./trials.ts";

export interface Entrant {
  readonly name: string;
  readonly module: URL;
  /** Enough items for about a second or more. */
  readonly count: number;
}

export interface Row extends Workload {
  readonly name: string;
  readonly unit: "/s" | " ms";
  readonly trial: Trial;
  /** Scallion first. */
  readonly entrants: readonly Entrant[];
}

const own = (engine: string, count: number): Entrant => ({
  name: "Scallion",
  module: new URL(`./scallion/${engine}.js`, import.meta.url),
  count,
});
const peer = (name: string, count: number): Entrant => ({
  name,
  module: new URL(`../peers/${name.toLowerCase()}.js`, import.meta.url),
  count,
});
const rate = (name: string, trial: Trial, workload: Workload, entrants: Entrant[]): Row => ({
  name,
  unit: "/s",
  trial,
  ...workload,
  entrants,
});

const queues = (count: number) => [own("queue", 100_000), peer("BullMQ", count), peer("bee-queue", 2 * count)];
const workflows = (count: number) => [own("workflow", 30 * count), peer("DBOS", count), peer("OpenWorkflow", count)];

export const rows: readonly Row[] = [
  rate("queue: drain, concurrency 1", drain(), { concurrency: 1 }, queues(10_000)),
  rate("queue: drain, concurrency 10", drain(), { concurrency: 10 }, queues(25_000)),
  rate("queue: drain, concurrency 100", drain(), { concurrency: 100 }, queues(25_000)),
  rate("queue: enqueue, 100 callers", send(100), {}, queues(50_000)),
  rate("queue: enqueue, bulk", send("bulk"), {}, queues(50_000)),
  rate("workflows: 3 steps, concurrency 100", drain(), { concurrency: 100, steps: 3 }, workflows(1000)),
  rate("streams: consume, concurrency 1", drain(), { concurrency: 1 }, [
    own("streams", 100_000),
    peer("ioredis", 50_000),
  ]),
  rate("streams: consume, concurrency 100", drain(), { concurrency: 100 }, [
    own("streams", 100_000),
    peer("redis-streams-broker", 100_000),
    peer("ioredis", 100_000),
  ]),
  rate("streams: publish, 100 callers", send(100), {}, [own("streams", 100_000), peer("ioredis", 100_000)]),
  ...["queue", "workflow", "streams"].map(
    (engine): Row => ({
      name: `recovery after SIGKILL: ${engine}`,
      unit: " ms",
      trial: recover,
      entrants: [own(engine, 1)],
    }),
  ),
];

const shown = (amount: number) => amount.toLocaleString("en");
const KEYED = ["key", "perKey", "ratePerKey", "ordered"];
const FLOW = [
  "plain",
  "id",
  "unique",
  "debounce",
  "throttle",
  "delay",
  "expiresIn",
  "priority",
  "globalConcurrency",
  "rate",
  "queue limits",
  "batch",
];

/** A million entries of 100 KB would be 100 GB, so the large bodies stop at 10,000. */
const STREAM_LOADS = [
  { load: "100 B, 1,000 waiting", backlog: 1000, count: 50_000, concurrency: 100 },
  { load: "100 B, 1,000,000 waiting", backlog: 1_000_000, count: 100_000, concurrency: 100 },
  { load: "100 B, one at a time", backlog: 30_000, count: 30_000, concurrency: 1 },
  { load: "100 KB, 1,000 waiting", backlog: 1000, count: 2000, concurrency: 100, bytes: 100_000 },
  { load: "100 KB, 10,000 waiting", backlog: 10_000, count: 2000, concurrency: 100, bytes: 100_000 },
];

/** Each feature that takes a key comes with one key and with many. */
function variants(features: readonly string[], many: number): Array<{ label: string; feature: string; keys: number }> {
  return features.flatMap((feature) =>
    KEYED.includes(feature)
      ? [1, many].map((keys) => ({ label: `${feature} with ${shown(keys)}`, feature, keys }))
      : [{ label: feature, feature, keys: 1 }],
  );
}

/** The bare engine, and then the same work through each interface. */
const interfaces = (engine: string, count: number): Entrant[] => [
  own(engine, count),
  ...["sdk", "Effect", "otel"].map((via) => ({
    name: via,
    module: new URL(`./scallion/through.js?engine=${engine}&via=${via}`, import.meta.url),
    count,
  })),
];

export const featureRows: readonly Row[] = [
  rate("interfaces: drain jobs", drain(), { concurrency: 100 }, interfaces("queue", 150_000)),
  rate("interfaces: enqueue", send(100), {}, interfaces("queue", 150_000)),
  rate("interfaces: runs of 3 steps", drain(), { concurrency: 100, steps: 3 }, interfaces("workflow", 10_000)),
  rate("interfaces: consume messages", drain(), { concurrency: 100 }, interfaces("streams", 150_000)),
  ...variants([...FLOW, "progress", ...KEYED], 100_000).flatMap(({ label, ...workload }) =>
    [1000, 1_000_000].map((backlog) =>
      rate(`queue feature: ${label}, ${shown(backlog)} waiting`, drain(backlog), { ...workload, concurrency: 100 }, [
        own("queue", label === "ordered with 1" ? 10_000 : 100_000),
        ...(label === "plain" ? [peer("BullMQ", 50_000)] : []),
      ]),
    ),
  ),
  ...variants([...FLOW, ...KEYED, "undo", "parallel", "sleep", "event", "signal", "child", "state"], 10_000).flatMap(
    ({ label, ...workload }) =>
      [false, true].map((crowded) =>
        rate(
          `workflow feature: ${label}, ${crowded ? "crowded" : "empty"}`,
          drain(),
          { ...workload, crowded, concurrency: 100, steps: 1 },
          [own("workflow", label === "ordered with 1" ? 500 : 10_000)],
        ),
      ),
  ),
  ...variants(
    [
      "plain",
      "idempotent",
      "ordered",
      "perKey",
      "ratePerKey",
      "rate",
      "delay",
      "partitions",
      "batch",
      "ack before",
      "publishTo",
    ],
    1000,
  ).flatMap(({ label, ...workload }) =>
    STREAM_LOADS.map(({ load, backlog, count, ...size }) =>
      rate(`streams feature: ${label}, ${load}`, drain(backlog), { ...workload, ...size }, [own("streams", count)]),
    ),
  ),
  ...[10, 10_000].map((steps) =>
    rate(`workflow feature: steps a second, in runs of ${shown(steps)}`, stepsIn(steps), { concurrency: 1, steps }, [
      own("workflow", 1 + 10_000 / steps),
    ]),
  ),
];
