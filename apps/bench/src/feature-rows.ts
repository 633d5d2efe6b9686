// One row for each feature, and for each interface.
import { type Entrant, own, peer, type Row, rate, shown } from "./row.ts";
import { drain, send, stepsIn } from "./trials.ts";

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
  // The two keep async context in different ways, and that is much of what an interface adds.
  ...[20, 24].flatMap((node) => {
    const [name, busy] = [`interfaces, Node ${node}`, { concurrency: 100, node }];
    return [
      rate(`${name}: drain jobs`, drain(), busy, interfaces("queue", 300_000)),
      rate(`${name}: enqueue`, send(100), { node }, interfaces("queue", 300_000)),
      rate(`${name}: runs of 3 steps`, drain(), { ...busy, steps: 3 }, interfaces("workflow", 20_000)),
      rate(`${name}: consume messages`, drain(), busy, interfaces("streams", 300_000)),
    ];
  }),
  ...variants([...FLOW, "progress", ...KEYED], 100_000).flatMap(({ label, ...workload }) =>
    [1000, 1_000_000].map((backlog) =>
      rate(`queue feature: ${label}, ${shown(backlog)} waiting`, drain(backlog), { ...workload, concurrency: 100 }, [
        own("queue", 100_000),
        ...(KEYED.includes(workload.feature) ? [{ ...peer("BullMQ", 30_000), longestBacklog: 30_000 }] : []),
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
      own("workflow", 20_000 / steps),
    ]),
  ),
];
