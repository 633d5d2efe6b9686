import { CancelledError, type Duration, NotFoundError, UsageError, WaitTimeoutError } from "@scallion/kernel";
import { z } from "zod";
import { Interruption } from "./calls.ts";
import { parseOptions, timerDuration } from "./options.ts";
import { coalesced, detached, within } from "./timing.ts";
import type { Serializer } from "./values/serializer.ts";

export const STATUSES = [
  ...(["scheduled", "queued", "running", "suspended", "undoing"] as const),
  ...(["completed", "failed", "cancelled", "expired"] as const),
];
export type Status = (typeof STATUSES)[number];

/** How much work has each status. */
export type Stats = Record<Status, number>;

export function toStats(counts: Partial<Stats>): Stats {
  return Object.fromEntries(STATUSES.map((status) => [status, counts[status] ?? 0])) as Stats;
}

/** `value` is the encoded result or error. */
export type Standing =
  | { readonly status: "open" | "missing" }
  | { readonly status: "completed" | "failed" | "cancelled"; readonly value: string };

/** What handles need from an engine's store. */
export interface ResultStore {
  /** Calls `onEnded` with ids that may have ended, or with none when notifications may have been missed. */
  listen(onEnded: (ids?: readonly string[]) => void): void;
  /** Where each stands, and asks to be told when the open ones end. To bound the reply, it may stop short. */
  watch(ids: readonly string[]): Promise<readonly Standing[]>;
  status(id: string): Promise<Status | undefined>;
  /** False if it had ended, and undefined if there is no such id. */
  cancel(id: string): Promise<boolean | undefined>;
}

interface Waiter {
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

const POLL_EVERY = 1000;
const IDS_IN_A_CALL = 500;
const resultOptions = z.strictObject({ timeout: timerDuration.optional() });

/** Everyone in this process who waits for a result. They share one subscription and one poll. */
export class Results {
  readonly store: ResultStore;
  readonly #noun: string;
  readonly #serializer: Serializer;
  readonly #waiters = new Map<string, Set<Waiter>>();
  /** Ids to ask the store about. */
  readonly #stale = new Set<string>();
  readonly #askSoon = coalesced(() => void this.#ask());
  #asking = false;
  #listening = false;
  #closed = false;
  #poll: ReturnType<typeof setInterval> | undefined;

  constructor(noun: "job" | "run", store: ResultStore, serializer: Serializer) {
    this.#noun = noun;
    this.store = store;
    this.#serializer = serializer;
  }

  notFound(id: string): NotFoundError {
    return new NotFoundError(`There is no ${this.#noun} "${id}": it never existed, or its record was removed`);
  }

  async wait(id: string, timeout: number | undefined): Promise<unknown> {
    if (this.#closed) throw new UsageError("The engine is closed");
    let waiter!: Waiter;
    const result = new Promise((resolve, reject) => {
      waiter = { resolve, reject };
    });
    const waiters = this.#waiters.get(id) ?? new Set();
    this.#waiters.set(id, waiters.add(waiter));
    detached(() => this.#follow(id));
    const late = () => {
      throw new WaitTimeoutError(`The ${this.#noun} "${id}" did not end within ${timeout} ms`);
    };
    try {
      return await (timeout === undefined ? result : within(timeout, result, late));
    } finally {
      waiters.delete(waiter);
      if (waiters.size === 0) this.#waiters.delete(id);
      if (this.#waiters.size === 0) this.#stopPolling();
    }
  }

  close(): void {
    this.#closed = true;
    this.#rejectAll(new UsageError(`The engine was closed before the ${this.#noun} had ended`));
  }

  #follow(id: string): void {
    if (!this.#listening) this.store.listen((ids) => this.#refresh(ids));
    this.#listening = true;
    this.#poll ??= setInterval(() => this.#refresh(), POLL_EVERY);
    this.#refresh([id]);
  }

  #stopPolling(): void {
    clearInterval(this.#poll);
    this.#poll = undefined;
  }

  #refresh(ids: Iterable<string> = this.#waiters.keys()): void {
    for (const id of ids) if (this.#waiters.has(id)) this.#stale.add(id);
    if (this.#stale.size > 0) this.#askSoon();
  }

  async #ask(): Promise<void> {
    if (this.#asking || this.#stale.size === 0) return;
    const ids: string[] = [];
    for (const id of this.#stale) {
      this.#stale.delete(id);
      if (ids.push(id) === IDS_IN_A_CALL) break;
    }
    this.#asking = true;
    try {
      const standings = await this.store.watch(ids);
      standings.forEach((standing, index) => void this.#deliver(ids[index] as string, standing));
      this.#refresh(ids.slice(standings.length));
    } catch (error) {
      // An outage is waited out: the poll asks again.
      if (!(error instanceof Interruption)) this.#rejectAll(error);
    }
    this.#asking = false;
    this.#refresh([]);
  }

  #deliver(id: string, standing: Standing): void {
    if (standing.status === "open") return;
    for (const waiter of this.#waiters.get(id) ?? []) {
      try {
        waiter.resolve(this.#unpack(id, standing));
      } catch (error) {
        waiter.reject(error);
      }
    }
  }

  #unpack(id: string, standing: Standing): unknown {
    if (standing.status === "completed") return this.#serializer.decode(standing.value, `the result of "${id}"`);
    if (standing.status === "failed") throw this.#serializer.decodeError(standing.value);
    throw standing.status === "cancelled"
      ? new CancelledError(`The ${this.#noun} "${id}" was cancelled`)
      : this.notFound(id);
  }

  #rejectAll(error: unknown): void {
    for (const waiters of this.#waiters.values()) for (const waiter of waiters) waiter.reject(error);
  }
}

/** A job or a run, from any process. */
export class Handle<Output> {
  readonly id: string;
  /** The id was already taken, so this send stored nothing and the first payload stands. */
  readonly duplicate: boolean;
  readonly #results: Results;

  constructor(results: Results, id: string, duplicate: boolean) {
    this.id = id;
    this.duplicate = duplicate;
    this.#results = results;
  }

  /** Waits for the end, then gives the result or throws the error. */
  async result(options?: { timeout?: Duration }): Promise<Output> {
    const { timeout } = parseOptions(resultOptions, options, "result()");
    return (await this.#results.wait(this.id, timeout)) as Output;
  }

  async status(): Promise<Status> {
    return this.#found(await this.#results.store.status(this.id));
  }

  /** Ends the work, and aborts it if it is running. Gives false if it had already ended. */
  async cancel(): Promise<boolean> {
    return this.#found(await this.#results.store.cancel(this.id));
  }

  #found<T>(value: T | undefined): T {
    if (value === undefined) throw this.#results.notFound(this.id);
    return value;
  }
}
