import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { Venue } from "./arena.ts";
import type { Workload } from "./contestant.ts";
import type { Moves } from "./player.ts";

const LONGEST_MOVE = 300_000;

export class Player {
  /** Milliseconds that its contestant took to import. */
  importTime = 0;
  readonly #process: ChildProcess;
  readonly #exited: Promise<unknown>;

  constructor(execPath: string) {
    this.#process = fork(new URL("./player.js", import.meta.url), {
      execPath,
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    this.#exited = once(this.#process, "exit");
  }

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

/** What one trial found. Times of CPU are microseconds for an item. */
export interface Sample {
  readonly figure: number;
  readonly p99?: number;
  /** Items a second that were offered. */
  readonly load?: number;
  readonly cpu?: number;
  /** In MB. */
  readonly rss?: number;
  readonly serverCpu?: number;
  /** That the servers keep for an item that waits. */
  readonly bytes?: number;
}

export interface Match extends Pick<Venue, "usage"> {
  /** How many items to time. */
  readonly count: number;
  readonly longestBacklog: number | undefined;
  recruit(): Promise<Player>;
}

/** One measurement of one contestant, on empty servers. */
export type Trial = (match: Match) => Promise<Sample>;

export async function play(
  trial: Trial,
  { module, count, longestBacklog }: { module: URL; count: number; longestBacklog?: number },
  { redis, postgres, node, usage }: Venue,
  workload: Workload,
): Promise<Sample> {
  const players: Player[] = [];
  const recruit = async () => {
    const player = new Player(node);
    players.push(player);
    player.importTime = await player.ask("connect", module.href, { ...workload, redis, postgres });
    return player;
  };
  try {
    return await trial({ count, longestBacklog, recruit, usage });
  } finally {
    await Promise.all(players.map((player) => player.end()));
  }
}
