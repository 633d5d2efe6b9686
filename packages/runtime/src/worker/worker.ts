import { type Duration, type Logger, type Plugin, UsageError } from "@scallion/kernel";
import { Lifecycle } from "@scallion/kernel/engine";
import { z } from "zod";
import { pauseAfter } from "../calls.ts";
import { count, parseOptions, timerDuration, type WorkSettings } from "../options.ts";
import { detached, within } from "../timing.ts";
import type { Execution } from "./execution.ts";
import { Lane } from "./lane.ts";
import { Pulse } from "./pulse.ts";
import { Slots } from "./slots.ts";
import type { Item, Source } from "./source.ts";

/** What `stop()` and `close()` take. */
export interface StopOptions {
  /** How long running work may take to finish, before it is aborted and handed back. Default "25s". */
  timeout?: Duration;
}

/** What `stop()` and `close()` give. */
export interface Stopped {
  /** The ids of the work that did not finish in time, or whose outcome the store did not confirm. It runs again. */
  readonly abandoned: readonly string[];
}

/** What `work()` gives. */
export interface Worker extends AsyncDisposable {
  /** Stops claiming and lets running work finish. It is safe to call twice. */
  stop(options?: StopOptions): Promise<Stopped>;
  /** Applies at once. If it is lower, what is running still finishes. */
  setConcurrency(concurrency: number): void;
}

/** One of the things that an engine can be worked for: a queue, or a subscription. */
export interface Supply<I extends Item = Item> {
  /** How many slots of its own it has, for a worker's concurrency. Without this, it shares the worker's. */
  readonly slots?: ((concurrency: number) => number) | undefined;
  /** Whether a worker with these settings takes it. By default, all do. */
  wanted?(settings: WorkSettings): boolean;
  /** Several lanes share its slots. */
  open(settings: WorkSettings, concurrency: () => number): Opened<I> | readonly Opened<I>[];
}

export interface Opened<I extends Item = Item> {
  readonly source: Source<I>;
  /** Called with what each reply brings, before any of it starts. If it rejects, the call is resent. */
  prepare?(items: readonly I[]): Promise<void> | undefined;
  begin(item: I): Execution;
  /** The worker is draining or stopping, so nothing should wait for more work to come. */
  hurry?(stopping: boolean): void;
}

/** The slots that the workers of several engines share, and one's weight in them. */
export interface Share {
  readonly slots: Slots;
  readonly weight: number;
}

interface Post {
  readonly supply: Supply;
  readonly lane: Lane;
  readonly pulse: Pulse;
  readonly slots: Slots;
  readonly opened: Opened;
}

/** An engine, as its workers see it. Both lists can grow while they run. */
export interface Employer {
  readonly logger: Logger;
  readonly concurrency: number;
  readonly supplies: readonly Supply[];
  plugins(): Plugin[];
}

export const stopOptions = z.strictObject({ timeout: timerDuration.default(25_000) });
/** What aborted work gets, past the timeout, for its middleware to unwind and its hand-back to be stored. */
const HAND_BACK_TIME = 1000;

/** A worker's life: its plugins start, its lanes run, and both stop in the reverse order. */
export class Shift implements Worker {
  readonly #employer: Employer;
  readonly #settings: WorkSettings;
  readonly #onStopped: () => void;
  readonly #lifecycle = new Lifecycle();
  readonly #posts: Post[] = [];
  readonly #share: Share;
  #concurrency: number;
  #preparing: Promise<unknown> = Promise.resolve();
  #stopping: Promise<Stopped> | undefined;
  #leaving = false;
  #failure: unknown;

  constructor(employer: Employer, settings: WorkSettings, share: Share | undefined, onStopped: () => void) {
    this.#concurrency = settings.concurrency ?? employer.concurrency;
    this.#share = share ?? { slots: new Slots(this.#concurrency, settings.prefetch), weight: 1 };
    this.#employer = employer;
    this.#settings = settings;
    this.#onStopped = onStopped;
  }

  /** What is keeping it from working. */
  get problems(): unknown[] {
    return [this.#failure, ...this.#pulses.map((pulse) => pulse.problem)].filter(Boolean);
  }

  get unhandled(): string[] {
    return this.#pulses.flatMap((pulse) => pulse.unhandled);
  }

  get lanes(): Lane[] {
    return this.#posts.map((post) => post.lane);
  }

  get #pulses(): Pulse[] {
    return this.#posts.map((post) => post.pulse);
  }

  async start(): Promise<void> {
    const started = detached(() => this.#prepare());
    this.#preparing = started.catch(() => {});
    try {
      await started;
    } catch (error) {
      await this.stop({ timeout: 0 });
      throw error;
    }
  }

  /** Takes up the plugins, handlers and subscriptions that were added since it started. */
  refresh(): void {
    const prepare = async (): Promise<void> => {
      for (let failures = 0; !this.#stopping; failures++) {
        try {
          await this.#prepare();
          this.#failure = undefined;
          return;
        } catch (err) {
          if (!this.#failure)
            this.#employer.logger.error({ err }, "What was added to a running worker could not start");
          this.#failure = err;
          await pauseAfter(failures);
        }
      }
    };
    detached(() => {
      this.#preparing = this.#preparing.then(prepare);
      // No attempt may meet a plugin that has not started.
      for (const { slots } of this.#posts) void slots.pauseFor(this.#preparing);
    });
  }

  setConcurrency(concurrency: number): void {
    this.#concurrency = parseOptions(count, concurrency ?? null, "setConcurrency()");
    this.#share.slots.resize(concurrency);
    for (const { supply, slots } of this.#posts) if (supply.slots) slots.resize(supply.slots(concurrency));
  }

  /** From now on no batch waits to fill. Resolves once the work of any dead worker has come back. */
  async beginDrain(): Promise<void> {
    await this.#preparing;
    this.#hurry();
    await Promise.all(this.#pulses.map((pulse) => pulse.nobodyMissing()));
  }

  async stop(options?: StopOptions): Promise<Stopped> {
    const { timeout } = parseOptions(stopOptions, options, "stop()");
    this.#stopping ??= detached(() => this.#stop(timeout)).finally(this.#onStopped);
    return this.#stopping;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
  }

  #hurry(): void {
    for (const { opened } of this.#posts) opened.hurry?.(this.#leaving);
  }

  async #prepare(): Promise<void> {
    await this.#lifecycle.start(this.#employer.plugins());
    for (const supply of this.#employer.supplies) {
      if (
        this.#stopping ||
        supply.wanted?.(this.#settings) === false ||
        this.#posts.some((post) => post.supply === supply)
      )
        continue;
      this.#posts.push(...(await this.#open(supply)));
    }
    for (const lane of this.lanes) lane.start();
  }

  /** All its lanes join their sources, or none does. */
  async #open(supply: Supply): Promise<Post[]> {
    const { logger } = this.#employer;
    const slots = supply.slots
      ? new Slots(supply.slots(this.#concurrency), this.#settings.prefetch)
      : this.#share.slots;
    const posts = [supply.open(this.#settings, () => this.#concurrency)].flat().map((opened) => {
      const { source, begin, prepare } = opened;
      const lane = new Lane({ source, begin, prepare, logger, slots, weight: this.#share.weight });
      return { supply, opened, slots, lane, pulse: new Pulse(lane, logger) };
    });
    const failure = (await Promise.allSettled(posts.map(({ pulse }) => pulse.start()))).find(
      ({ status }) => status === "rejected",
    );
    if (!failure && !this.#stopping) return posts;
    for (const { pulse, lane } of posts)
      pulse
        .stop()
        .then(() => lane.source.leave())
        .catch(() => {});
    throw failure
      ? (failure as PromiseRejectedResult).reason
      : new UsageError("The worker was stopped while it was starting");
  }

  async #stop(timeout: number): Promise<Stopped> {
    const { logger } = this.#employer;
    const lanes = this.lanes;
    this.#leaving = true;
    for (const lane of lanes) lane.stopClaiming();
    this.#hurry();
    await within(timeout, Promise.all([this.#preparing, ...lanes.map((lane) => lane.quiet())]), () => {});

    const aborted = lanes.flatMap((lane) => lane.releaseAll());
    const left = this.#posts.map(async ({ lane, pulse }) => {
      await Promise.all([lane.settled(), pulse.stop()]);
      await lane.source.leave().catch((err) => logger.warn({ err }, `Could not sign off from ${lane.source.label}`));
    });
    await within(HAND_BACK_TIME, Promise.all(left), () => {});

    const abandoned = [...new Set([...aborted, ...lanes.flatMap((lane) => lane.close())])];
    if (abandoned.length > 0) logger.warn({ ids: abandoned }, "Stopped before this work had ended. It will run again");
    await this.#lifecycle.stop((err) => logger.error({ err }, "A plugin's stop hook threw"));
    return { abandoned };
  }
}
