import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { Setup } from "./contestant.ts";
import type { Moves } from "./player.ts";

const LONGEST_MOVE = 300_000;

class Player {
  readonly #process: ChildProcess = fork(new URL("./player.js", import.meta.url), {
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  readonly #exited = once(this.#process, "exit");

  async ask<Name extends keyof Moves>(
    name: Name,
    ...args: Parameters<Moves[Name]>
  ): Promise<Awaited<ReturnType<Moves[Name]>>> {
    this.#process.send([name, ...args]);
    const died = this.#exited.then(() => Promise.reject(new Error(`A player died in ${name}`)));
    const [[reply]] = await Promise.race([
      once(this.#process, "message", { signal: AbortSignal.timeout(LONGEST_MOVE) }),
      died,
    ]);
    return reply;
  }

  /** Profilers write only on a clean exit. */
  async end(how: "leave" | "kill" = "leave"): Promise<void> {
    if (how === "leave" && this.#process.connected) this.#process.disconnect();
    else this.#process.kill("SIGKILL");
    await this.#exited;
  }
}

/** One measurement of one contestant, on empty servers. `count` is how many items to time. */
export type Trial = (recruit: () => Promise<Player>, count: number) => Promise<number>;

export async function play(trial: Trial, module: string, setup: Setup, count: number): Promise<number> {
  const players: Player[] = [];
  try {
    return await trial(async () => {
      const player = new Player();
      players.push(player);
      await player.ask("connect", module, setup);
      return player;
    }, count);
  } finally {
    await Promise.all(players.map((player) => player.end()));
  }
}

const perSecond = (count: number, ms: number) => (count / ms) * 1000;

/** Items a second, from a backlog that is `count` long or, if it is given, filled to `backlog` as often as needed. */
export const drain =
  (backlog?: number): Trial =>
  async (recruit, count) => {
    const [producer, worker] = [await recruit(), await recruit()];
    const size = backlog ?? count;
    let [sent, handled, ms] = [0, 0, 0];
    while (handled < count) {
      await producer.ask("sendInBulk", size);
      sent += size;
      const lap = await worker.ask("drain", Math.min(size, count), sent);
      handled += lap.handled;
      ms += lap.ms;
    }
    return perSecond(handled, ms);
  };

/** Steps a second, in runs of so many. The clock starts when the first run ends. */
export const stepsIn =
  (steps: number): Trial =>
  async (recruit, count) =>
    (await drain()(recruit, count)) * steps * ((count - 1) / count);

/** Items a second, from so many callers or in bulk. */
export const send =
  (callers: number | "bulk"): Trial =>
  async (recruit, count) => {
    const producer = await recruit();
    const ms = await (callers === "bulk"
      ? producer.ask("sendInBulk", count)
      : producer.ask("sendEach", count, callers));
    const stored = await producer.ask("unfinished");
    if (stored !== count) throw new Error(`${count} were sent, and ${stored} are stored`);
    return perSecond(count, ms);
  };

/** Milliseconds from SIGKILL until another worker has begun the dead one's item. */
export const recover: Trial = async (recruit) => {
  const [victim, rescuer] = [await recruit(), await recruit()];
  await victim.ask("sendInBulk", 1);
  await victim.ask("hold");
  const rescued = rescuer.ask("hold");
  const start = performance.now();
  await victim.end("kill");
  await rescued;
  return performance.now() - start;
};
