import {
  type Claim,
  type Heartbeat,
  type Hints,
  LIVENESS,
  Lifeline,
  newId,
  type WorkerInfo,
  type WorkSettings,
} from "@scallion/runtime";
import { type LuaList, list, type Script } from "./script.ts";
import type { Space } from "./space.ts";

/** What `heartbeat` in Lua takes. */
export interface BeatArgs {
  readonly worker: string;
  readonly byConnection: boolean;
  readonly trusted: boolean;
  readonly rules: typeof LIVENESS;
}

export interface BeatReply extends Pick<Heartbeat, "missing" | "unfinished"> {
  readonly seen: boolean;
  readonly held: LuaList<Claim>;
  readonly unhandled?: LuaList<string>;
}

/** What a worker tells of itself with each beat. */
export type About = Pick<WorkerInfo, "host" | "pid" | "rules" | "limits"> & { readonly names: LuaList<string> };
/** What `living_workers` in Lua gives. */
export type Living = { id: string; about: About; beat: number; held: LuaList<string> };

export function toWorkerInfo({ id, about, beat, held }: Living): WorkerInfo {
  return { id, ...about, names: list(about.names), seenAt: new Date(beat), held: list(held) };
}

/** Beats in a row at which the server must miss the dedicated connection before it is replaced. */
const UNSEEN_BEATS = 3;

/** The half of a worker's source that is the same for queues and streams: its name, its channels and its beat. */
export class Presence {
  readonly worker = newId();
  readonly #space: Space;
  readonly #byConnection: boolean;
  readonly #workChannel: string;
  readonly #left = new AbortController();
  readonly #lifeline = new Lifeline((misses) => misses % UNSEEN_BEATS === 0 && this.#space.link.relisten());
  /** The era of the dedicated connection when the last beat was answered, if that beat saw it. */
  #era: number | undefined;

  constructor(space: Space, workChannel: string, { liveness }: WorkSettings) {
    this.#space = space;
    this.#workChannel = workChannel;
    this.#byConnection = liveness === "connection";
  }

  get connected(): boolean {
    return this.#era !== undefined && this.#era === this.#space.link.listening;
  }

  async join(hints: Hints): Promise<void> {
    const { link, base } = this.#space;
    await this.#space.open();
    const channels = [
      [this.#workChannel, hints.work],
      [`${base}worker:${this.worker}`, hints.loss],
    ] as const;
    await link.courier.greet(
      Promise.all(channels.map(([channel, listener]) => link.subscribe(channel, listener, this.#left.signal))),
    );
  }

  async beat<Args, Reply extends BeatReply>(
    script: Script<Args & BeatArgs, Reply>,
    args: Args,
  ): Promise<Reply & Heartbeat> {
    const lifeline = this.#lifeline;
    const own = { worker: this.worker, byConnection: this.#byConnection, trusted: lifeline.trusted, rules: LIVENESS };
    const reply = await this.#space.try(script, { ...args, ...own });
    const verified = this.#byConnection && lifeline.note(reply.seen);
    this.#era = reply.seen ? this.#space.link.listening : undefined;
    return { ...reply, verified, held: list(reply.held), unhandled: list(reply.unhandled ?? []) };
  }

  /** `script` gives true once the worker holds nothing more. */
  async leave<Args>(script: Script<Args & { worker: string }, boolean>, args: Args): Promise<void> {
    try {
      while (!(await this.#space.try(script, { ...args, worker: this.worker })));
    } finally {
      this.#left.abort();
    }
  }
}
