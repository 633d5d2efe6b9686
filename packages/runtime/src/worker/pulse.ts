import type { Logger } from "@scallion/kernel";
import { Conditions, coalesced } from "../timing.ts";
import type { Lane } from "./lane.ts";
import { type Heartbeat, LIVENESS } from "./source.ts";

/** A lane's heartbeat. It is also the slow poll beneath the hints, and the way that a cut-off worker finds out. */
export class Pulse {
  /** Why the last beat failed, if it did. */
  problem: unknown;
  readonly #lane: Lane;
  readonly #logger: Logger;
  readonly #conditions = new Conditions();
  readonly #beatSoon = coalesced(() => void this.#beatIfFree());
  #last: Heartbeat | undefined;
  /** When the last beat that was answered left. The store's clock on this worker started no sooner. */
  #heardAt = 0;
  #beating: Promise<void> | undefined;
  #again = false;
  #timer: ReturnType<typeof setInterval> | undefined;

  constructor(lane: Lane, logger: Logger) {
    this.#lane = lane;
    this.#logger = logger;
  }

  get unhandled(): readonly string[] {
    return this.#last?.unhandled ?? [];
  }

  /** Joins the source and registers the worker. It throws if the store cannot be used. */
  async start(): Promise<void> {
    await this.#lane.source.join({ work: () => this.#lane.wake(), loss: this.#beatSoon });
    await this.#beat();
    this.#timer = setInterval(() => this.#tick(), LIVENESS.beatEvery);
  }

  /** Resolves once no beat is in flight, since a late one would register the worker again. */
  async stop(): Promise<void> {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#conditions.check();
    await this.#beating;
  }

  /** Resolves once every worker that seemed dead has come back, or has had its work taken back. */
  nobodyMissing(): Promise<void> {
    return this.#conditions.until(() => !this.#timer || this.#last?.missing === 0);
  }

  #tick(): void {
    const { source } = this.#lane;
    const rule = this.#last?.verified && !source.connected ? LIVENESS.disconnected : LIVENESS.silent;
    // A beat leaves just after its tick. Without the slack, the tick that should end the silence would just miss it.
    if (performance.now() - this.#heardAt >= rule.silence - LIVENESS.beatEvery / 4) {
      const ids = this.#lane.releaseAll();
      if (ids.length > 0) this.#logger.warn({ ids }, `Cut off from ${source.label}: another worker may take this work`);
    }
    this.#beatSoon();
  }

  async #beatIfFree(): Promise<void> {
    this.#again = this.#beating !== undefined;
    if (this.#again || !this.#timer) return;
    this.#beating = this.#beat().catch((err) => {
      if (!this.problem && this.#timer)
        this.#logger.error({ err }, `The heartbeat for ${this.#lane.source.label} failed`);
      this.problem = err;
    });
    await this.#beating;
    this.#beating = undefined;
    if (this.#again) this.#beatSoon();
  }

  async #beat(): Promise<void> {
    const { source } = this.#lane;
    const sentAt = performance.now();
    const beat = await this.#lane.audit((known) => source.beat(known));
    const names = beat.unhandled.filter((name) => !this.unhandled.includes(name));
    if (names.length > 0)
      this.#logger.warn({ names }, `Work in ${source.label} is waiting, and no live worker handles it`);
    if (this.problem) this.#logger.info(`The heartbeat for ${source.label} is back`);
    this.problem = undefined;
    this.#heardAt = sentAt;
    this.#last = beat;
    this.#again ||= beat.unfinished;
    this.#lane.wake();
    this.#conditions.check();
  }
}
