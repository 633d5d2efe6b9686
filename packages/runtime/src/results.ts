import { CancelledError, ExpiredError, NotFoundError, UsageError, WaitTimeoutError } from "@scallion/kernel";
import { Interruption } from "./calls.ts";
import { Conditions, coalesced, detached, within } from "./timing.ts";
import type { Serializer } from "./values/serializer.ts";

export interface Standing {
  readonly status: "open" | "missing" | "completed" | "failed" | "cancelled" | "expired";
  /** The encoded result or error. */
  readonly value?: string | undefined;
  /** The encoded value that the handler last reported. */
  readonly progress?: string | undefined;
}

export interface ResultStore {
  /** Calls `onChange` with ids that may have changed, or with none when notifications may have been missed. */
  listen(onChange: (ids?: readonly string[]) => void): void;
  /** Where each stands, and asks to be told when the open ones change. To bound the reply, it may stop short. */
  watch(ids: readonly string[]): Promise<readonly Standing[]>;
}

interface Waiter {
  hear(standing: Standing): void;
  fail(error: unknown): void;
}

const POLL_EVERY = 1000;
const IDS_IN_A_CALL = 500;

/** Everyone in this process who waits for a result. They share one subscription and one poll. */
export class Results {
  readonly #store: ResultStore;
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
    this.#store = store;
    this.#serializer = serializer;
  }

  notFound(id: string): NotFoundError {
    return new NotFoundError(`There is no ${this.#noun} "${id}": it never existed, or its record was removed`);
  }

  async wait(id: string, timeout: number | undefined): Promise<unknown> {
    let waiter!: Waiter;
    const ending = new Promise<Standing>((resolve, fail) => {
      waiter = { hear: (standing) => standing.status !== "open" && resolve(standing), fail };
    });
    const late = () => {
      throw new WaitTimeoutError(`The ${this.#noun} "${id}" did not end within ${timeout} ms`);
    };
    const leave = this.#join(id, waiter);
    try {
      return this.#unpack(id, await (timeout === undefined ? ending : within(timeout, ending, late)));
    } finally {
      leave();
    }
  }

  /** Gives the latest progress whenever it has changed, until the work ends. */
  async *follow(id: string): AsyncGenerator<unknown, void> {
    const conditions = new Conditions();
    let latest = { status: "open" } as Standing;
    let failure: unknown;
    const leave = this.#join(id, {
      hear(standing) {
        if (latest.status === "open") latest = standing;
        conditions.check();
      },
      fail(error) {
        failure = error;
        conditions.check();
      },
    });
    try {
      for (let told: string | undefined; ; ) {
        const isNew = () => latest.progress !== undefined && latest.progress !== told;
        await conditions.until(() => isNew() || latest.status !== "open" || failure !== undefined);
        if (latest.status === "missing") throw this.notFound(id);
        if (!isNew() && latest.status === "open") throw failure;
        if (!isNew()) return;
        told = latest.progress as string;
        yield this.#serializer.decode(told, `the progress of "${id}"`);
      }
    } finally {
      leave();
    }
  }

  close(): void {
    this.#closed = true;
    this.#failAll(new UsageError(`The engine was closed before the ${this.#noun} had ended`));
  }

  #join(id: string, waiter: Waiter): () => void {
    if (this.#closed) throw new UsageError("The engine is closed");
    const waiters = this.#waiters.get(id) ?? new Set();
    this.#waiters.set(id, waiters.add(waiter));
    if (!this.#listening) detached(() => this.#store.listen((ids) => this.#refresh(ids)));
    this.#listening = true;
    this.#poll ??= detached(() => setInterval(() => this.#refresh(), POLL_EVERY));
    this.#refresh([id]);
    return () => {
      waiters.delete(waiter);
      if (waiters.size === 0) this.#waiters.delete(id);
      if (this.#waiters.size === 0) this.#stopPolling();
    };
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
    // Whoever joins later may mean newer work under the same id, and is asked after in a call of its own.
    const audiences = ids.map((id) => [...(this.#waiters.get(id) ?? [])]);
    this.#asking = true;
    try {
      const standings = await this.#store.watch(ids);
      standings.forEach((standing, index) => {
        for (const waiter of audiences[index] ?? []) waiter.hear(standing);
      });
      this.#refresh(ids.slice(standings.length));
    } catch (error) {
      // An outage is waited out: the poll asks again.
      if (!(error instanceof Interruption)) this.#failAll(error);
    }
    this.#asking = false;
    this.#refresh([]);
  }

  #unpack(id: string, { status, value = "" }: Standing): unknown {
    if (status === "completed") return this.#serializer.decode(value, `the result of "${id}"`);
    if (status === "failed") throw this.#serializer.decodeError(value);
    if (status === "cancelled") throw new CancelledError(`The ${this.#noun} "${id}" was cancelled`);
    throw status === "expired"
      ? new ExpiredError(`The ${this.#noun} "${id}" expired while it waited`)
      : this.notFound(id);
  }

  #failAll(error: unknown): void {
    this.#stopPolling();
    for (const waiters of this.#waiters.values()) for (const waiter of waiters) waiter.fail(error);
  }
}
