import { setTimeout as sleep } from "node:timers/promises";
import type { Match, Player, Trial } from "./referee.ts";

const perSecond = (count: number, ms: number) => (count / ms) * 1000;
const microsEach = (count: number, ms: number) => (ms / count) * 1000;
export const quantile = (figures: readonly number[], share: number): number =>
  figures.toSorted((a, b) => a - b)[Math.floor(figures.length * share)] as number;

/** Items a second, from a backlog that is `count` long or, if it is given, filled to `backlog` as often as needed. */
export const drain =
  (backlog?: number): Trial =>
  async ({ recruit, count, longestBacklog, usage }) => {
    const [producer, worker] = [await recruit(), await recruit()];
    const size = Math.min(backlog ?? count, longestBacklog ?? Number.POSITIVE_INFINITY);
    let [sent, handled, ms, cpu, serverCpu, rss, bytes] = [0, 0, 0, 0, 0, 0, 0];
    for (let empty = await usage(); handled < count; ) {
      await producer.ask("sendInBulk", size);
      const full = await usage();
      bytes ||= (full.bytes - empty.bytes) / size;
      sent += size;
      const lap = await worker.ask("drain", Math.min(size, count), sent);
      empty = await usage();
      [handled, ms, cpu, rss] = [handled + lap.handled, ms + lap.ms, cpu + lap.cpu, lap.rss];
      serverCpu += empty.cpu - full.cpu;
    }
    const costs = { cpu: microsEach(handled, cpu), serverCpu: microsEach(handled, serverCpu), rss, bytes };
    return { figure: perSecond(handled, ms), ...costs };
  };

/** Steps a second, in runs of so many. */
export const stepsIn =
  (steps: number): Trial =>
  async (match) => ({ figure: (await drain()(match)).figure * steps });

/** Items a second, from so many callers or in bulk. */
export const send =
  (callers: number | "bulk"): Trial =>
  async ({ recruit, count, usage }) => {
    const producer = await recruit();
    const before = await usage();
    const { ms, cpu, rss } = await (callers === "bulk"
      ? producer.ask("sendInBulk", count)
      : producer.ask("sendEach", count, callers));
    const serverCpu = microsEach(count, (await usage()).cpu - before.cpu);
    const stored = await producer.ask("unfinished");
    if (stored !== count) throw new Error(`${count} were sent, and ${stored} are stored`);
    return { figure: perSecond(count, ms), cpu: microsEach(count, cpu), serverCpu, rss };
  };

/** Waits until all `total` items have their outcomes stored. Gives the time then, and when each one began. */
async function finish(
  workers: readonly Player[],
  total: number,
): Promise<{ end: number; starts: Map<number, number> }> {
  const [first] = workers as [Player];
  const tally = async () => (await Promise.all(workers.map((each) => each.ask("tally")))).reduce((a, b) => a + b);
  while ((await tally()) < total) await sleep(5);
  while ((await first.ask("unfinished")) > 0) await sleep(1);
  const end = await first.ask("now");
  const log = (await Promise.all(workers.map((each) => each.ask("log")))).flat();
  const starts = new Map(log);
  if (log.length !== total || starts.size !== total) throw new Error(`${log.length} handlers ran for ${total} items`);
  return { end, starts };
}

/** Items a second, from one backlog, by so many processes. */
export const drainBy =
  (processes: number): Trial =>
  async ({ recruit, count }) => {
    await (await recruit()).ask("sendInBulk", count);
    const workers = await Promise.all(Array.from({ length: processes }, recruit));
    await Promise.all(workers.map((each) => each.ask("serve")));
    const { end } = await finish(workers, count);
    const beginnings = await Promise.all(workers.map((each) => each.ask("began")));
    return { figure: perSecond(count, end - Math.min(...beginnings.map((time) => time ?? end))) };
  };

async function pair({ recruit }: Match): Promise<[producer: Player, worker: Player]> {
  const [producer, worker] = [await recruit(), await recruit()];
  await worker.ask("serve");
  return [producer, worker];
}

async function flowRate([producer, worker]: [Player, Player], count: number, callers: number): Promise<number> {
  const start = await producer.ask("now");
  await producer.ask("sendEach", count, callers);
  return perSecond(count, (await finish([worker], count)).end - start);
}

/** Items a second from end to end, with a producer and a worker running together. */
export const flow =
  (callers: number): Trial =>
  async (match) => ({ figure: await flowRate(await pair(match), match.count, callers) });

/** Milliseconds from a send until its handler begins: with nothing else to do, or at half of the contestant's `flow`. */
export const latency =
  (at: "rest" | "half load"): Trial =>
  async (match) => {
    const [producer, worker] = await pair(match);
    // It warms them up too. At rest that takes one caller, or batching would leave the path of a lone item cold.
    const most = await flowRate([producer, worker], match.count, at === "rest" ? 1 : 100);
    const [load, seconds] = at === "rest" ? [50, 6] : [most / 2, 2];
    const sends = await producer.ask("sendSteadily", Math.ceil(load * seconds), load);
    const { starts } = await finish([worker], match.count + sends.length);
    const waits = sends.map(([n, sentAt]) => (starts.get(n) as number) - sentAt);
    if (waits.some((wait) => wait <= 0)) throw new Error("An item began before it was sent: the clocks disagree");
    return { figure: quantile(waits, 0.5), p99: quantile(waits, 0.99), load };
  };

/** Milliseconds to count, or to list a page of, a backlog. */
export const reading =
  (move: "timeCount" | "timeList"): Trial =>
  async ({ recruit, count }) => {
    const player = await recruit();
    await player.ask("sendInBulk", count);
    const times: number[] = [];
    while (times.length < 9) times.push((await player.ask(move)).ms);
    return { figure: quantile(times, 0.5) };
  };

export const importing: Trial = async ({ recruit }) => ({ figure: (await recruit()).importTime });

/** Milliseconds from SIGKILL until another worker has begun the dead one's item. */
export const recover: Trial = async ({ recruit }) => {
  const [victim, rescuer] = [await recruit(), await recruit()];
  await victim.ask("sendInBulk", 1);
  await victim.ask("hold");
  const rescued = rescuer.ask("hold");
  const start = performance.now();
  await victim.end("kill");
  await rescued;
  return { figure: performance.now() - start };
};
