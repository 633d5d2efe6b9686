import type { Logger } from "@scallion/kernel";
import { type Call, Calls, pauseAfter } from "../calls.ts";
import { Conditions, coalesced } from "../timing.ts";
import type { Execution } from "./execution.ts";
import { Slots } from "./slots.ts";
import type { Claim, Exchange, Exchanged, Item, Loss, Settlement, Source } from "./source.ts";

export interface LaneOptions<I extends Item> {
  readonly source: Source<I>;
  readonly concurrency: number;
  readonly prefetch: number | undefined;
  readonly logger: Logger;
  begin(item: I): Execution;
}

interface Outgoing {
  readonly claim: Claim;
  readonly settlement: Settlement;
  readonly execution: Execution | undefined;
}

const CALLS_IN_FLIGHT = 2;
const MOST_ITEMS = 1000;
const MOST_BYTES = 4 * 1024 * 1024;
const keyOf = (claim: Claim) => `${claim.token} ${claim.id}`;

/**
 * The worker loop for one source. Each call to the store both settles what has ended and claims what there is
 * room for. An item is held from the reply that brings it until the reply that answers its settlement.
 */
export class Lane<I extends Item = Item> {
  /** How many items it has claimed so far. */
  claimed = 0;
  readonly source: Source<I>;
  readonly #logger: Logger;
  readonly #slots: Slots<I>;
  readonly #calls = new Calls();
  readonly #conditions = new Conditions();
  readonly #flushSoon = coalesced(() => this.#flush());
  readonly #held = new Set<Claim>();
  readonly #inFlight = new Set<Promise<void>>();
  readonly #outbox: Outgoing[] = [];
  #state: "new" | "claiming" | "stopping" | "closed" = "new";
  /** Items asked for by the calls in flight. */
  #asked = 0;
  /** Something may have become due since the last call left. */
  #hinted = true;
  /** The last reply left due work behind. */
  #backlog = false;
  /** The suspect that is held, or the call that may bring one. */
  #suspect: Claim | Exchange | undefined;
  #dueTimer: ReturnType<typeof setTimeout> | undefined;
  #dueAt = Number.POSITIVE_INFINITY;

  constructor({ source, logger, concurrency, prefetch, begin }: LaneOptions<I>) {
    this.source = source;
    this.#logger = logger;
    this.#slots = new Slots({
      concurrency,
      prefetch,
      begin,
      settle: (execution, settlement) => this.#post({ claim: execution.item, settlement, execution }),
      handBack: (item) => this.#handBack(item),
      changed: this.#flushSoon,
    });
  }

  start(): void {
    if (this.#state === "new") this.#state = "claiming";
    this.wake();
  }

  wake(): void {
    this.#hinted = true;
    this.#flushSoon();
  }

  pauseFor(activity: Promise<unknown>): Promise<void> {
    return this.#slots.pauseFor(activity);
  }

  /** Resolves once it has looked for work, found none, and has nothing left to run, store or report. */
  quiet(): Promise<void> {
    this.wake();
    const wantsMore = () => this.#state === "claiming" && (this.#hinted || this.#backlog);
    return this.#conditions.until(
      () => this.#state === "closed" || (this.#isSettled() && this.#slots.empty && !wantsMore()),
    );
  }

  /** Resolves once the store has answered for everything that was held. */
  settled(): Promise<void> {
    return this.#conditions.until(() => this.#state === "closed" || this.#isSettled());
  }

  stopClaiming(): void {
    this.#state = "stopping";
    clearTimeout(this.#dueTimer);
    this.#slots.handBack();
  }

  /** Gives up every claim, and names the work that was running. */
  releaseAll(): string[] {
    this.#slots.handBack();
    const running = [...this.#slots.running];
    for (const execution of running) execution.abort("released");
    return running.map((execution) => execution.id);
  }

  /** Stops talking to the store, and names the work whose settlement it never confirmed. */
  close(): string[] {
    this.#state = "closed";
    this.#conditions.check();
    return [...this.#held].map((claim) => claim.id);
  }

  /** Compares what this lane holds with what the store says that it holds, and mends both kinds of difference. */
  async audit<Reply extends { readonly held: readonly Claim[] }>(ask: () => Promise<Reply>): Promise<Reply> {
    const before = [...this.#held];
    const reply = await ask();
    const stored = new Map(reply.held.map((claim) => [keyOf(claim), claim]));
    const lost = new Set(before.filter((claim) => !stored.delete(keyOf(claim))));
    // A claim that is unknown here may be in a reply that is still on its way.
    if (stored.size > 0) void Promise.all(this.#inFlight).then(() => this.#releaseOrphans(stored));
    if (lost.size > 0) await this.#abortLost(lost);
    return reply;
  }

  async #abortLost(lost: ReadonlySet<Claim>): Promise<void> {
    this.#slots.handBack((item) => lost.has(item));
    const running = [...this.#slots.running].filter((execution) => lost.has(execution.item));
    if (running.length === 0) return;
    const cancelled = new Set(await this.source.cancelled(running.map((execution) => execution.id)));
    for (const execution of running) execution.abort(cancelled.has(execution.id) ? "cancelled" : "released");
  }

  /** One that was settled in the meantime is harmless: the fence refuses it. */
  #releaseOrphans(orphans: Map<string, Claim>): void {
    for (const claim of this.#held) orphans.delete(keyOf(claim));
    for (const claim of orphans.values()) this.#handBack(claim);
  }

  #handBack(claim: Claim): void {
    this.#post({ claim, settlement: { id: claim.id, token: claim.token, to: "released" }, execution: undefined });
  }

  #post(outgoing: Outgoing): void {
    this.#outbox.push(outgoing);
    this.#flushSoon();
  }

  #isSettled(): boolean {
    return this.#held.size + this.#outbox.length + this.#inFlight.size === 0;
  }

  #flush(): void {
    while (this.#state !== "closed" && this.#inFlight.size < CALLS_IN_FLIGHT) {
      const want = this.#state === "claiming" ? Math.min(MOST_ITEMS, this.#slots.appetite(this.#asked)) : 0;
      if (this.#outbox.length === 0 && !(want > 0 && (this.#hinted || this.#backlog))) break;
      // A settlement can make work due, which a call that asks for none would miss.
      this.#hinted = want === 0;
      const flight = this.#calls.make((call) => this.#exchange(call, this.#takeOutgoing(), want));
      this.#inFlight.add(flight);
      void flight.then(() => {
        this.#inFlight.delete(flight);
        this.#flushSoon();
      });
    }
    this.#conditions.check();
  }

  #takeOutgoing(): Outgoing[] {
    let [taken, bytes] = [0, 0];
    while (taken < Math.min(MOST_ITEMS, this.#outbox.length) && bytes < MOST_BYTES) {
      bytes += this.#outbox[taken++]?.settlement.value?.length ?? 0;
    }
    return this.#outbox.splice(0, taken);
  }

  async #exchange(call: Call, outgoing: Outgoing[], want: number): Promise<void> {
    const settlements = outgoing.map((entry) => entry.settlement);
    const request = { call, settlements, want, takesSuspect: want > 0 && !this.#suspect };
    if (request.takesSuspect) this.#suspect = request;
    this.#asked += want;
    const reply = await this.#untilAnswered(request);
    this.#asked -= want;
    if (!reply) return;

    if (request.takesSuspect) this.#suspect = reply.items.find((item) => item.suspect);
    if (want > 0) this.#backlog = reply.items.length >= want || reply.dueIn === 0;
    if (reply.dueIn) this.#wakeIn(reply.dueIn);
    this.#confirm(outgoing, new Map(reply.refused));
    this.#receive(reply.items);
  }

  async #untilAnswered(request: Exchange): Promise<Exchanged<I> | undefined> {
    for (let failures = 0; this.#state !== "closed"; failures++) {
      try {
        return await this.source.exchange(request);
      } catch (err) {
        if (failures === 0) this.#logger.warn({ err }, `A call for ${this.source.label} failed, and is being resent`);
        await pauseAfter(failures);
      }
    }
    return undefined;
  }

  #confirm(outgoing: readonly Outgoing[], refused: ReadonlyMap<number, Loss>): void {
    outgoing.forEach(({ claim, execution }, index) => {
      this.#held.delete(claim);
      if (claim === this.#suspect) {
        this.#suspect = undefined;
        this.#hinted = true;
      }
      execution?.stored(refused.get(index));
    });
  }

  #receive(items: readonly I[]): void {
    if (items.length === 0 || this.#state === "closed") return;
    this.claimed += items.length;
    for (const item of items) this.#held.add(item);
    if (this.#state === "claiming") this.#slots.accept(items);
    else for (const item of items) this.#handBack(item);
  }

  /** Each heartbeat wakes the lane too, so only the near future needs a timer. */
  #wakeIn(ms: number): void {
    const at = performance.now() + ms;
    if (ms > 2000 || at >= this.#dueAt || this.#state !== "claiming") return;
    this.#dueAt = at;
    clearTimeout(this.#dueTimer);
    this.#dueTimer = setTimeout(() => {
      this.#dueAt = Number.POSITIVE_INFINITY;
      this.wake();
    }, ms);
  }
}
