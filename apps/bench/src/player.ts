// One producer or worker, in a process of its own. It does what the referee asks, and times itself.
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Payload, Setup } from "./contestant.ts";

const CHUNK_BYTES = 4_000_000;
let client: Client;
let padding: string;
let sent = 0;
let slowToCount = false;
const handled = new Set<number>();

const nextPayload = (): Payload => ({ n: sent++, padding });

async function timed(run: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await run();
  return performance.now() - start;
}

const moves = {
  async connect(module: string, setup: Setup): Promise<void> {
    padding = "x".repeat((setup.bytes ?? 100) - '{"n":12345,"padding":""}'.length);
    slowToCount = setup.crowded === true;
    client = await (await import(module)).connect(setup);
    // So that connecting and migrating are not timed.
    await client.unfinished();
  },

  sendInBulk: (count: number): Promise<number> =>
    timed(async () => {
      const chunk = Math.min(1000, Math.ceil(CHUNK_BYTES / padding.length));
      for (let left = count; left > 0; left -= chunk)
        await client.sendMany(Array.from({ length: Math.min(chunk, left) }, nextPayload));
    }),

  sendEach(count: number, callers: number): Promise<number> {
    const end = sent + count;
    const call = async () => {
      while (sent < end) await client.send(nextPayload());
    };
    return timed(() => Promise.all(Array.from({ length: callers }, call)));
  },

  /** Times the next `count` items until their outcomes are stored. `total` is how many have ever been sent. */
  async drain(count: number, total: number): Promise<{ ms: number; handled: number }> {
    const before = handled.size;
    let reached!: () => void;
    const goal = new Promise<void>((resolve) => {
      reached = resolve;
    });
    // From the first item, so that nobody pays for starting a worker.
    let start = 0;
    const stop = await client.work((payload) => {
      start ||= performance.now();
      const size = handled.size;
      if (handled.add(payload.n).size === size || !(payload.n < total) || payload.padding !== padding) {
        console.error(`Item ${payload.n} came twice, was never sent, or was changed`);
        process.exit(1);
      }
      if (handled.size === before + count) reached();
    });
    await goal;
    // With a backlog left, only stopping tells what was stored. Without one, a slow stop should cost nobody.
    if (handled.size < total || slowToCount) await stop();
    else while ((await client.unfinished()) > 0) await sleep(1);
    const ms = performance.now() - start;
    await stop();
    const unfinished = await client.unfinished();
    if (unfinished !== total - handled.size)
      throw new Error(`${handled.size} of ${total} were handled, and ${unfinished} are left`);
    return { ms, handled: handled.size - before };
  },

  unfinished: (): Promise<number> => client.unfinished(),

  /** Starts a worker whose handler never returns, and resolves once it has an item. */
  hold: (): Promise<void> => new Promise((resolve) => void client.work(() => resolve() ?? new Promise(() => {}))),
};

export type Moves = typeof moves;

process.on("message", async ([name, ...args]: [keyof Moves, ...never[]]) => {
  process.send?.([await (moves[name] as (...args: never[]) => unknown)(...args)]);
});
process.on("disconnect", () => process.exit());
