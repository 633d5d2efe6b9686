import type { Logger } from "@scallion/kernel";
import { Alarm } from "../alarm.ts";
import { type Call, Calls, pauseAfter } from "../calls.ts";
import { Conditions, coalesced } from "../timing.ts";
import type { Execution, Host } from "./execution.ts";
import { Holdings } from "./holdings.ts";
import { type Appetite, type Filler, MOST_ITEMS, type Slots } from "./slots.ts";
import type { Claim, Exchange, Exchanged, Heartbeat, Item, Loss, Settlement, Source } from "./source.ts";
import { Ward } from "./ward.ts";
import type { Opened } from "./worker.ts";

export interface LaneOptions<I extends Item> {
  readonly source: Source<I>;
  readonly slots: Slots;
  readonly weight: number;
  readonly logger: Logger;
  begin(item: I): Execution;
  readonly prepare: Opened<I>["prepare"];
}

interface Outgoing {
  readonly claim: Claim;
  readonly settlement: Settlement;
  readonly execution: Execution | undefined;
}

const CALLS_IN_FLIGHT = 2;
const MOST_BYTES = 4 * 1024 * 1024;
const keyOf = (claim: Claim) => `${claim.token} ${claim.id}`;

/** Whether most items follow another of their ordered key, so that a second claim would find those keys all held. */
function hasFewKeys(items: readonly Item[]): boolean | undefined {
  return items.length > 1 ? items.filter((item) => item.follows).length >= items.length / 2 : undefined;
}

/**
 * The worker loop for one source. Each call to the store both settles what has ended and claims what there is
 * room for. An item is held from the reply that brings it until the reply that answers its settlement.
 */
export class Lane<I extends Item = Item> implements Filler, Host {
  /** How many items it has claimed so far. */
  claimed = 0;
  tight = false;
  sequential = false;
  readonly source: Source<I>;
  readonly weight: number;
  readonly host: Host = this;
  readonly changed: () => void = coalesced(() => this.#flush());
  readonly #logger: Logger;
  readonly #slots: Slots;
  readonly #begin: (item: I) => Execution;
  readonly #prepare: Opened<I>["prepare"];
  readonly #calls = new Calls();
  readonly #conditions = new Conditions();
  readonly #alarm = new Alarm(() => this.wake());
  readonly #ward = new Ward(() => this.wake());

  readonly #held = new Holdings();
  readonly #outbox: Outgoing[] = [];
  #inFlight: readonly Promise<void>[] = [];
  #state: "new" | "claiming" | "stopping" | "closed" = "new";
  /** Slots that ended work still holds. */
  #lingering = 0;
  /** Something may have become due since the last call left. */
  #hinted = true;
  /** The last reply left due work behind. */
  #backlog = false;
  #throttled = false;
  #claimsInFlight = 0;
  /** Calls that have failed and are being resent. No later one may overtake them, or a crash could break a key's order. */
  #resending = 0;

  constructor({ source, logger, slots, weight, begin, prepare }: LaneOptions<I>) {
    this.source = source;
    this.weight = weight;
    this.#logger = logger;
    this.#slots = slots;
    this.#begin = begin;
    this.#prepare = prepare;
  }

  get hungry(): boolean {
    return this.#wantsMore() && this.#mayClaim() && this.#mayCall();
  }

  start(): void {
    if (this.#state === "new") {
      this.#state = "claiming";
      this.#slots.add(this);
    }
    this.wake();
  }

  wake(): void {
    this.#hinted = true;
    this.changed();
  }

  begin(item: Item): Execution {
    const execution = this.#begin(item as I);
    this.#held.setExecution(item, execution);
    return execution;
  }

  settle(execution: Execution, settlement: Settlement): void {
    this.#held.setExecution(execution.item, undefined);
    this.#post({ claim: execution.item, settlement, execution: execution.awaitsStore ? execution : undefined });
    const { follower } = execution.item;
    const goesOn = this.#state === "claiming" && (settlement.to === "completed" || settlement.to === "failed");
    if (follower && !(goesOn && !follower.lost && this.#slots.advance(this, follower)))
      this.#handBackFollowers(execution.item);
    this.#slots.free(true);
  }

  occupy(activity: Promise<unknown>): void {
    this.#lingering++;
    this.#slots.take();
    const free = () => {
      this.#lingering--;
      this.#slots.free(false);
      this.changed();
    };
    activity.then(free, free);
  }

  handBack(claim: Claim & Pick<Item, "follower">): void {
    this.#release(claim);
    this.#handBackFollowers(claim);
  }

  /** Resolves once it has looked for work, found none, and has nothing left to run, store or report. */
  quiet(): Promise<void> {
    this.wake();

    const expectsMore = () => this.#wantsMore() || (this.#state === "claiming" && this.#throttled);
    return this.#conditions.until(
      () => this.#state === "closed" || (this.#isSettled() && this.#lingering === 0 && !expectsMore()),
    );
  }

  /** Resolves once the store has answered for everything that was held. */
  settled(): Promise<void> {
    return this.#conditions.until(() => this.#state === "closed" || this.#isSettled());
  }

  stopClaiming(): void {
    this.#state = "stopping";
    this.#alarm.clear();
    this.#slots.remove(this);
    this.#handBackWaiting();
  }

  /** Gives up every claim, and names the work that was running. */
  releaseAll(): string[] {
    this.#handBackWaiting();
    const { running } = this.#held;
    for (const execution of running) execution.abort("released");
    return running.map((execution) => execution.id);
  }

  /** Stops talking to the store, and names the work whose settlement it never confirmed. */
  close(): string[] {
    this.#state = "closed";
    this.#ward.clear();
    this.#conditions.check();
    return this.#held.items.map((claim) => claim.id);
  }

  /** Compares what this lane holds with what the store says that it holds, and mends both kinds of difference. */
  async audit<Reply extends Pick<Heartbeat, "held">>(ask: (known: readonly Claim[]) => Promise<Reply>): Promise<Reply> {
    const before = this.#held.items;
    const reply = await ask(before);
    const stored = new Map(reply.held.map((claim) => [keyOf(claim), claim]));
    const lost = new Set(before.filter((claim) => !stored.has(keyOf(claim)) || stored.get(keyOf(claim))?.cancelled));
    for (const claim of before) stored.delete(keyOf(claim));
    // A claim that is unknown here may be in a reply that is still on its way.
    if (stored.size > 0) void Promise.all(this.#inFlight).then(() => this.#releaseOrphans(stored));
    if (lost.size > 0) await this.#abortLost(lost);
    return reply;
  }

  async #abortLost(lost: ReadonlySet<Item>): Promise<void> {
    for (const item of lost) if (item.follows) item.lost = true;
    this.#slots.handBack((item) => lost.has(item));
    const running = this.#held.running.filter((execution) => lost.has(execution.item));
    if (running.length === 0) return;
    const cancelled = new Set(await this.source.cancelled(running.map((execution) => execution.id)));
    for (const execution of running) execution.abort(cancelled.has(execution.id) ? "cancelled" : "released");
  }

  /** One that was settled in the meantime is harmless: the fence refuses it. */
  #releaseOrphans(orphans: Map<string, Claim>): void {
    for (const claim of this.#held.items) orphans.delete(keyOf(claim));
    for (const claim of orphans.values()) this.handBack(claim);
  }

  #release(claim: Claim): void {
    this.#post({ claim, settlement: { id: claim.id, token: claim.token, to: "released" }, execution: undefined });
  }

  #handBackFollowers({ follower }: Pick<Item, "follower">): void {
    for (let next = follower; next; next = next.follower) {
      this.#slots.trailing--;
      this.#release(next);
    }
  }

  #handBackWaiting(): void {
    this.#slots.handBack((_item, filler) => filler === this);
  }

  #mayCall(): boolean {
    return this.#inFlight.length < CALLS_IN_FLIGHT && this.#resending === 0;
  }

  #mayClaim(): boolean {
    return this.#state === "claiming" && !(this.sequential && this.#claimsInFlight > 0);
  }

  #wantsMore(): boolean {
    return this.#state === "claiming" && (this.#hinted || this.#backlog);
  }

  #post(outgoing: Outgoing): void {
    this.#ward.end(outgoing.claim);
    this.#outbox.push(outgoing);
    this.changed();
  }

  #isSettled(): boolean {
    return this.#held.size + this.#outbox.length + this.#inFlight.length === 0;
  }

  #flush(): void {
    while (this.#state !== "closed" && this.#mayCall()) {
      if (this.#outbox.length === 0 && !this.#wantsMore()) break;
      const appetite = this.#mayClaim() ? this.#slots.appetite(this) : { want: 0, free: 0 };
      if (this.#outbox.length === 0 && appetite.want === 0) break;
      // A settlement can make work due, which a call that asks for none would miss.
      this.#hinted = appetite.want === 0;
      const flight = this.#calls.make((call) => this.#exchange(call, this.#takeOutgoing(), appetite));
      this.#inFlight = [...this.#inFlight, flight];
      void flight.then(() => {
        this.#inFlight = this.#inFlight.filter((other) => other !== flight);
        this.changed();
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

  async #exchange(call: Call, outgoing: Outgoing[], { want, free }: Appetite): Promise<void> {
    const settlements = outgoing.map((entry) => entry.settlement);
    const request = { call, settlements, want, free, takesSuspect: want > 0 && this.#ward.ask() };
    this.#slots.ask(this, want);
    this.#claimsInFlight += Math.sign(want);
    const reply = await this.#untilAnswered(request);
    this.#claimsInFlight -= Math.sign(want);
    if (!reply) return this.#receive(want, []);

    const suspect = this.#state === "closed" ? undefined : reply.items.find((item) => item.suspect);
    if (request.takesSuspect && !suspect) this.#ward.clear();
    if (want > 0) {
      this.#backlog = reply.items.length >= want || reply.dueIn === 0;
      this.tight = reply.tight === true;
      this.#throttled = reply.throttled === true;
      this.sequential = reply.sequential ?? hasFewKeys(reply.items) ?? this.sequential;
    }
    if (reply.dueIn && this.#state === "claiming") this.#alarm.set(reply.dueIn);
    this.#confirm(outgoing, new Map(reply.refused));
    this.#receive(want, reply.items, !suspect || (await this.#ward.admit(suspect)));
  }

  async #untilAnswered(request: Exchange): Promise<Exchanged<I> | undefined> {
    const earlier = this.#inFlight;
    for (let failures = 0; this.#state !== "closed"; failures++) {
      try {
        const reply = await this.source.exchange(request);
        const preparing = this.#prepare?.(reply.items);
        if (preparing) await preparing;
        if (failures > 0) this.#resending--;
        return reply;
      } catch (err) {
        if (failures === 0) {
          this.#resending++;
          this.#logger.warn({ err }, `A call for ${this.source.label} failed, and is being resent`);
        }
        this.#ward.standAside();
        await Promise.all([pauseAfter(failures), ...earlier]);
      }
    }
    return undefined;
  }

  #confirm(outgoing: readonly Outgoing[], refused: ReadonlyMap<number, Loss>): void {
    outgoing.forEach(({ claim, execution }, index) => {
      this.#held.delete(claim);
      this.#ward.discharge(claim);
      execution?.stored(refused.get(index));
    });
  }

  #receive(want: number, items: readonly I[], mayStart = true): void {
    const claiming = mayStart && this.#state === "claiming";
    this.claimed += items.length;
    const now = performance.now();
    for (const item of items) {
      this.#held.add(item);
      if (item.follows) item.claimedAt = now;
    }
    const leaders = items.filter((item) => !item.follows);
    this.#slots.trailing += items.length - leaders.length;
    if (!claiming) for (const item of leaders) this.handBack(item);
    this.#slots.accept(this, want, claiming ? leaders : []);
  }
}
