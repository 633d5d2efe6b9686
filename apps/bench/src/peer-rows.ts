// The rows that run by default: Scallion beside the best of its peers.
import { own, peer, type Row, rate, time } from "./row.ts";
import { drain, latency, recover, send } from "./trials.ts";

const queues = (count: number, ours = 100_000) => [
  own("queue", ours),
  peer("BullMQ", count),
  peer("bee-queue", 2 * count),
];
/** For rows whose figures depend on how long a process has run. */
const queuesAlike = (count: number) => [own("queue", count), peer("BullMQ", count), peer("bee-queue", count)];
const workflows = (count: number) => [own("workflow", 30 * count), peer("DBOS", count), peer("OpenWorkflow", count)];
const postgresQueues = (count: number) => [own("workflow", count), peer("Graphile", count), peer("pg-boss", count)];
const streams = (count: number, ...others: string[]) => [
  own("streams", count),
  ...others.map((name) => peer(name, count)),
];

const serial = true;
const busy = { concurrency: 100, costs: true };
/** Graphile Worker and pg-boss do not run on Node 20. */
const node = 24;

export const peerRows: readonly Row[] = [
  rate("queue: drain, concurrency 1", drain(), { concurrency: 1, serial }, queues(10_000)),
  rate("queue: drain, concurrency 10", drain(), { concurrency: 10, serial }, queues(25_000)),
  rate("queue: drain, concurrency 100", drain(), busy, queuesAlike(100_000)),
  rate("queue: enqueue, 100 callers", send(100), {}, queues(50_000)),
  rate("queue: enqueue, bulk", send("bulk"), {}, queues(50_000)),
  rate("queue: enqueue, one at a time", send(1), { serial }, queues(10_000, 20_000)),
  time("queue: enqueue to start, at rest", latency("rest"), { concurrency: 100, serial }, queuesAlike(10_000)),
  time("queue: enqueue to start, at half load", latency("half load"), { concurrency: 100 }, queues(15_000)),
  rate("workflows: 3 steps", drain(), { ...busy, steps: 3 }, workflows(1000)),
  rate("workflows: 20 steps", drain(), { concurrency: 100, steps: 20 }, workflows(400)),
  rate("workflows: no steps", drain(), { ...busy, node }, postgresQueues(50_000)),
  rate("workflows: start, bulk", send("bulk"), { node }, postgresQueues(50_000)),
  time("workflows: start to handler, at rest", latency("rest"), { concurrency: 100, node, serial }, [
    ...postgresQueues(3000),
    peer("DBOS", 300),
  ]),
  time(
    "workflows: start to handler, at half load",
    latency("half load"),
    { concurrency: 100, node },
    postgresQueues(10_000),
  ),
  rate("streams: consume, concurrency 1", drain(), { concurrency: 1, serial }, streams(100_000, "ioredis")),
  rate("streams: consume, concurrency 100", drain(), busy, streams(200_000, "redis-streams-broker", "ioredis")),
  rate("streams: publish, 100 callers", send(100), {}, streams(200_000, "ioredis")),
  time(
    "streams: publish to handler, at half load",
    latency("half load"),
    { concurrency: 100 },
    streams(100_000, "ioredis"),
  ),
  ...["queue", "workflow", "streams"].map((engine) =>
    time(`recovery after SIGKILL: ${engine}`, recover, {}, [own(engine, 1)]),
  ),
];
