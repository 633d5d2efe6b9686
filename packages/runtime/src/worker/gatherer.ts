import type { Batch, BatchItem, Duration } from "@scallion/kernel";
import { type Attempt, type Result, runBatch } from "@scallion/kernel/engine";
import { z } from "zod";
import { count, timerDuration, type WorkSettings } from "../options.ts";
import { coalesced, detached } from "../timing.ts";
import { ABORT_GRACE, type Route } from "./execution.ts";
import type { Item } from "./source.ts";
import type { Opened, Supply } from "./worker.ts";

/** How a batch handler's items are gathered. */
export interface BatchOptions {
  /** The most items in a batch. Default 100. */
  size?: number;
  /** How long the first item may wait for the batch to fill. Default 0: a batch takes what is there. */
  wait?: Duration;
}

/** If it gives a list with a value for each item, those are their results. */
export type BatchHandler<Input, Returned> = (
  items: readonly BatchItem<Input>[],
  batch: Batch<Input>,
) => void | readonly Returned[] | Promise<void> | Promise<readonly Returned[]>;

export const batchOptions = z.strictObject({ size: count.max(10_000).default(100), wait: timerDuration.default(0) });
export type BatchSettings = z.output<typeof batchOptions>;

interface Member {
  readonly chain: Attempt;
  readonly since: number;
  end(result: Result): void;
}

/**
 * Gathers attempts into batches. Each item is an attempt of its own, with its own hooks, retries and fence, whose
 * handler is to wait here for its share of a batch's outcome.
 */
class Gatherer {
  /** The route for those attempts. */
  readonly route: Route;
  readonly #settings: BatchSettings;
  readonly #timeout: number | undefined;
  readonly #concurrency: () => number;
  readonly #waiting = new Map<Attempt, Member>();
  /** For each item of a running batch, the way to tell the batch that it was aborted. */
  readonly #running = new Map<Attempt, (reason: unknown) => void>();
  readonly #flushSoon = coalesced(() => this.#flush());
  #batches = 0;
  #hurried = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(route: Route, settings: BatchSettings, concurrency: () => number) {
    // It inherits, so that it sees the hooks that the engine gets later. The timeout is the whole batch's.
    const own = { gatherer: this, policy: { ...route.policy, timeout: undefined } };
    this.route = Object.assign(Object.create(route), own);
    this.#settings = settings;
    this.#timeout = route.policy.timeout;
    this.#concurrency = concurrency;
  }

  join(chain: Attempt): Promise<unknown> {
    this.#flushSoon();
    return new Promise((resolve, reject) => {
      const end = ({ failed, value }: Result) => (failed ? reject(value) : resolve(value));
      this.#waiting.set(chain, { chain, since: performance.now(), end });
    });
  }

  drop(chain: Attempt, reason: unknown): void {
    this.#waiting.get(chain)?.end({ failed: true, value: reason });
    this.#waiting.delete(chain);
    this.#running.get(chain)?.(reason);
    this.#running.delete(chain);
    this.#flushSoon();
  }

  /** From now on no batch waits to fill. */
  hurry(): void {
    this.#hurried = true;
    this.#flushSoon();
  }

  #flush(): void {
    const { size, wait } = this.#settings;
    clearTimeout(this.#timer);
    while (this.#waiting.size > 0 && this.#batches < this.#concurrency()) {
      const [oldest] = this.#waiting.values();
      const left = (oldest as Member).since + wait - performance.now();
      if (left > 0 && this.#waiting.size < size && !this.#hurried) {
        this.#timer = setTimeout(this.#flushSoon, left);
        return;
      }
      const members: Member[] = [];
      for (const member of this.#waiting.values()) if (members.push(member) === size) break;
      for (const { chain } of members) this.#waiting.delete(chain);
      detached(() => void this.#run(members));
    }
  }

  async #run(members: readonly Member[]): Promise<void> {
    const { name, queue, hooks, handler, environment } = this.route;
    const controller = new AbortController();
    const timeout = this.#timeout;
    const timeOut = () => members.forEach(({ chain }) => void chain.timeOut(timeout as number));
    let timer = timeout === undefined ? undefined : setTimeout(timeOut, timeout);
    let giveUp!: (results: undefined) => void;
    let live = members.length;
    const onAbort = (reason: unknown) => {
      if (--live > 0) return;
      controller.abort(reason);
      clearTimeout(timer);
      timer = setTimeout(() => giveUp(undefined), ABORT_GRACE).unref();
    };
    for (const { chain } of members) this.#running.set(chain, onAbort);

    const items = members.map(({ chain: { ctx } }) => ({
      id: ctx.id,
      attempt: ctx.attempt,
      input: ctx.input,
      headers: ctx.headers,
      metadata: ctx.metadata,
    }));
    const batch = { kind: environment.kind, name, queue, items, signal: controller.signal, logger: environment.logger };
    this.#batches++;
    const results = await new Promise<Result[] | undefined>((resolve) => {
      giveUp = resolve;
      void runBatch(hooks, batch, handler as BatchHandler<unknown, unknown>).then(resolve);
    });
    this.#batches--;
    clearTimeout(timer);
    members.forEach(({ chain, end }, index) => {
      this.#running.delete(chain);
      if (results) end(results[index] as Result);
    });
    this.#flushSoon();
  }
}

/** The supply for a batch handler: room for as many full batches as the worker's concurrency. */
export function batchSupply<I extends Item>(
  route: Route,
  settings: BatchSettings,
  open: (route: Route, work: WorkSettings) => Opened<I> | readonly Opened<I>[],
  fixedConcurrency?: number,
): Supply<I> {
  return {
    slots: (concurrency) => (fixedConcurrency ?? concurrency) * settings.size,
    open(work, concurrency) {
      const gatherer = new Gatherer(route, settings, () => fixedConcurrency ?? concurrency());
      return [open(gatherer.route, work)].flat().map((opened) => ({ ...opened, hurry: () => gatherer.hurry() }));
    },
  };
}
