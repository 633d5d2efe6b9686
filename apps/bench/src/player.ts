// One producer or worker, in a process of its own. It does what the referee asks, and times itself.
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Payload, Setup } from "./contestant.ts";

/** One timed move. `cpu` is this process's, in milliseconds, and `rss` its highest, in MB. */
export interface Lap {
  readonly ms: number;
  readonly cpu: number;
  readonly rss: number;
}

const CHUNK_BYTES = 4_000_000;
let client: Client;
let setup: Setup;
let padding: string;
let sent = 0;
let began: number | undefined;
/** When each item was handled. */
const handled = new Map<number, number>();
const failed = new Set<number>();

const nextPayload = (): Payload => ({ n: sent++, padding });
/** In milliseconds, on a clock that all processes share. */
function now(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1000 + nanoseconds / 1e6;
}

function startLap(): () => Lap {
  const [start, before] = [now(), process.cpuUsage()];
  return () => {
    const { user, system } = process.cpuUsage(before);
    return { ms: now() - start, cpu: (user + system) / 1000, rss: process.resourceUsage().maxRSS / 1024 };
  };
}

async function timed(run: () => Promise<unknown>): Promise<Lap> {
  const end = startLap();
  await run();
  return end();
}

function noteBeginning(): void {
  began ??= now();
}

function handle({ n, padding: received }: Payload): unknown {
  noteBeginning();
  if (setup.failing && n % setup.failing === 0 && !failed.has(n) && failed.add(n)) throw new Error("A first attempt");
  if (handled.size === handled.set(n, now()).size || received !== padding) {
    console.error(`Item ${n} came twice, or was changed`);
    process.exit(1);
  }
  return setup.busy ? sleep(setup.busy) : undefined;
}

const moves = {
  /** Gives how long the contestant took to import. */
  async connect(module: string, given: Setup): Promise<number> {
    setup = given;
    padding = "x".repeat((setup.bytes ?? 100) - '{"n":12345,"padding":""}'.length);
    const { ms } = await timed(() => import(module));
    client = await (await import(module)).connect(setup);
    // So that connecting and migrating are not timed.
    await client.unfinished();
    return ms;
  },

  sendInBulk: (count: number): Promise<Lap> =>
    timed(async () => {
      const chunk = Math.min(1000, Math.ceil(CHUNK_BYTES / padding.length));
      for (let left = count; left > 0; left -= chunk)
        await client.sendMany(Array.from({ length: Math.min(chunk, left) }, nextPayload));
    }),

  sendEach(count: number, callers: number): Promise<Lap> {
    const end = sent + count;
    const call = async () => {
      while (sent < end) await client.send(nextPayload());
    };
    return timed(() => Promise.all(Array.from({ length: callers }, call)));
  },

  /** Sends at a steady rate, whatever the replies do. Gives each item's number, and when it was sent. */
  async sendSteadily(count: number, perSecond: number): Promise<Array<[number, number]>> {
    const [start, times, sends]: [number, Array<[number, number]>, Promise<unknown>[]] = [now(), [], []];
    for (; times.length < count; await sleep(1)) {
      while (times.length < Math.min(count, ((now() - start) * perSecond) / 1000)) {
        times.push([sent, now()]);
        sends.push(client.send(nextPayload()));
      }
    }
    await Promise.all(sends);
    return times;
  },

  /** Times the next `count` items until their outcomes are stored. `total` is how many have ever been sent. */
  async drain(count: number, total: number): Promise<Lap & { handled: number }> {
    const before = handled.size;
    let reached!: () => void;
    const goal = new Promise<void>((resolve) => {
      reached = resolve;
    });
    // From when the first item begins, so that nobody pays for starting a worker.
    let end: (() => Lap) | undefined;
    const begin = () => {
      end ??= startLap();
    };
    const stop = await client.work((payload) => {
      begin();
      const result = handle(payload);
      if (handled.size === before + count) reached();
      return result;
    }, begin);
    await goal;
    // With a backlog left, only stopping tells what was stored. Without one, a slow stop should cost nobody.
    if (handled.size < total || setup.crowded) await stop();
    else while ((await client.unfinished()) > 0) await sleep(1);
    const lap = (end as () => Lap)();
    await stop();
    const unfinished = await client.unfinished();
    if (unfinished !== total - handled.size)
      throw new Error(`${handled.size} of ${total} were handled, and ${unfinished} are left`);
    return { ...lap, handled: handled.size - before };
  },

  /** Starts a worker, and leaves it running. */
  serve: async (): Promise<void> => void (await client.work(handle, noteBeginning)),
  /** When its first item began, if it has had any. */
  began: (): number | undefined => began,
  tally: (): number => handled.size,
  /** Each item that it has handled, and when. */
  log: (): Array<[number, number]> => [...handled],
  now,

  unfinished: (): Promise<number> => client.unfinished(),
  timeCount: (): Promise<Lap> => timed(() => client.unfinished()),
  timeList: (): Promise<Lap> =>
    timed(async () => {
      if ((await client.list?.())?.length !== 100) throw new Error("The page is not full");
    }),

  /** Starts a worker whose handler never returns, and resolves once it has an item. */
  hold: (): Promise<void> =>
    new Promise((resolve) => void client.work(() => resolve() ?? new Promise(() => {}), noteBeginning)),
};

export type Moves = typeof moves;

process.on("message", async ([name, ...args]: [keyof Moves, ...never[]]) => {
  process.send?.([await (moves[name] as (...args: never[]) => unknown)(...args)]);
});
process.on("disconnect", () => process.exit());
