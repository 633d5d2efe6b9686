import { detached } from "../timing.ts";
import type { Execution, Host } from "./execution.ts";
import { Pace } from "./pace.ts";
import type { Item } from "./source.ts";

/** A lane, as the slots that it fills see it. */
export interface Filler {
  /** Its share of the starts, while other lanes of the same slots have work too. */
  readonly weight: number;
  /** It may have work to claim, and could ask for it now. */
  readonly hungry: boolean;
  /** Work under a limit is waiting for it, which may be claimed only for a slot that is free. */
  readonly tight: boolean;
  /** It has one claim in flight at a time. */
  readonly sequential: boolean;
  readonly host: Host;
  begin(item: Item): Execution;
  handBack(item: Item): void;
  /** There may be room. */
  changed(): void;
}

export interface Appetite {
  readonly want: number;
  /** How many of those would start at once. */
  readonly free: number;
}

/** Claimed work that has not started by now goes back, for a worker with time for it. */
const HAND_BACK_AFTER = 250;
/** Quick handlers chain without ever reaching the event loop. This is how long they may keep it waiting. */
const LONGEST_SLICE = 10;
export const MOST_ITEMS = 1000;
const WORTH_HALVING = 16;
const NONE: Appetite = { want: 0, free: 0 };

/** Claimed work that has no slot yet. It is no literal, for the reason that `ClaimedItem` gives. */
class Waiting {
  readonly item: Item;
  readonly filler: Filler;
  readonly since: number;

  constructor(item: Item, filler: Filler, since: number) {
    this.item = item;
    this.filler = filler;
    this.since = since;
  }
}

/** Runs claimed work, so many at a time, and keeps what was claimed ahead until a slot is free. */
export class Slots {
  /** Items that were claimed behind another of their key, and wait for that one and not for a slot. */
  trailing = 0;
  readonly #prefetch: number | undefined;
  readonly #pace = new Pace();
  /** For each lane, what it has claimed for each unit of its weight. The lowest is next. */
  readonly #served = new Map<Filler, number>();
  #concurrency: number;
  #waiting: Waiting[] = [];
  /** By running work, and by ended work that lingers: a handler that ignores its signal, or a slow hook. */
  #taken = 0;
  /** Items asked for by the calls in flight. */
  #asked = 0;
  #lastServed = 0;
  #paused = 0;
  #filling = false;
  #sliceStart: number | undefined;
  #handBackTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(concurrency: number, prefetch: number | undefined) {
    this.#concurrency = concurrency;
    this.#prefetch = prefetch;
  }

  resize(concurrency: number): void {
    this.#concurrency = concurrency;
    this.#fill(performance.now());
    this.#tell();
  }

  add(filler: Filler): void {
    this.#served.set(filler, this.#lastServed);
  }

  remove(filler: Filler): void {
    this.#served.delete(filler);
    this.#tell();
  }

  /** How much the lane may ask for now. */
  appetite(filler: Filler): Appetite {
    let [weights, tight] = [filler.weight, filler.tight];
    for (const other of this.#served.keys()) {
      if (other === filler || !other.hungry) continue;
      if (this.#turnOf(other) < this.#turnOf(filler)) return NONE;
      weights += other.weight;
      tight ||= other.tight;
    }
    const ahead = tight ? 0 : Math.max(0, (this.#prefetch ?? this.#pace.recent(performance.now())) - this.trailing);
    const free = this.#concurrency - this.#taken - this.#waiting.length - this.#asked;
    // No more than half of what may be held, so that a second call can be in flight beside this one.
    const half = Math.ceil((this.#concurrency + ahead) / 2);
    // A lone ordered key leaves the slots empty, and has only what is asked for beyond those.
    const share = tight ? half : Math.max(half, free + Math.ceil(ahead / 2));
    const most = filler.sequential || (half < WORTH_HALVING && ahead === 0) ? Number.POSITIVE_INFINITY : share;
    const room = Math.max(0, Math.min(free + ahead, most));
    const want = Math.min(MOST_ITEMS, Math.ceil((room * filler.weight) / weights));
    return { want, free: Math.max(0, Math.min(want, free)) };
  }

  /** A call that asks for `want` items is leaving. */
  ask(filler: Filler, want: number): void {
    if (want === 0) return;
    this.#asked += want;
    this.#lastServed = this.#turnOf(filler);
    this.#served.set(filler, this.#lastServed + want / filler.weight);
    if (this.#served.size > 1) this.#tell();
  }

  /** That call has brought `items`. */
  accept(filler: Filler, want: number, items: readonly Item[]): void {
    this.#asked -= want;
    const served = this.#served.get(filler);
    if (served !== undefined) this.#served.set(filler, served - (want - items.length) / filler.weight);
    const since = performance.now();
    for (const item of items) this.#waiting.push(new Waiting(item, filler, since));
    this.#fill(since);
    this.#watchWaiting();
    this.#tell();
  }

  /** The item that this one was claimed behind is out of its way. Gives false if it has been held for too long. */
  advance(filler: Filler, item: Item): boolean {
    const since = performance.now();
    if (this.#prefetch === undefined && since - (item.claimedAt ?? since) >= HAND_BACK_AFTER) return false;
    this.trailing--;
    this.#waiting.push(new Waiting(item, filler, since));
    this.#watchWaiting();
    return true;
  }

  /** Hands back the work that has not started, or the part of it that `chosen` picks. */
  handBack(chosen: (item: Item, filler: Filler) => boolean = () => true): void {
    const waiting = this.#waiting;
    this.#waiting = [];
    for (const entry of waiting) {
      if (chosen(entry.item, entry.filler)) entry.filler.handBack(entry.item);
      else this.#waiting.push(entry);
    }
  }

  /** Starts nothing until `activity` ends. */
  async pauseFor(activity: Promise<unknown>): Promise<void> {
    this.#paused++;
    await activity;
    this.#paused--;
    this.#fill(performance.now());
  }

  /** Takes a slot without starting anything. */
  take(): void {
    this.#taken++;
  }

  /** Frees a slot. `finished` says that an attempt has ended. */
  free(finished: boolean): void {
    const now = performance.now();
    this.#taken--;
    if (finished) this.#pace.record(now);
    this.#fill(now);
    this.#tell();
  }

  /** A lane that was idle starts level with the others, not with a claim to all that it went without. */
  #turnOf(filler: Filler): number {
    return Math.max(this.#served.get(filler) ?? 0, this.#lastServed);
  }

  #tell(): void {
    for (const filler of this.#served.keys()) filler.changed();
  }

  #fill(now: number): void {
    // A handler that ends synchronously comes back here. The loop below goes on in its place.
    if (this.#filling) return;
    this.#filling = true;
    while (this.#waiting.length > 0 && this.#hasFreeSlot() && !this.#sliceIsOver(now)) {
      const { item, filler } = this.#waiting.shift() as Waiting;
      this.#taken++;
      detached(() => filler.begin(item).start(filler.host));
      if (this.#hasFreeSlot()) now = performance.now();
    }
    this.#filling = false;
  }

  #hasFreeSlot(): boolean {
    return this.#paused === 0 && this.#taken < this.#concurrency;
  }

  #sliceIsOver(now: number): boolean {
    if (this.#sliceStart !== undefined) return now - this.#sliceStart > LONGEST_SLICE;
    this.#sliceStart = now;
    detached(() =>
      setImmediate(() => {
        this.#sliceStart = undefined;
        this.#fill(performance.now());
      }),
    );
    return false;
  }

  #watchWaiting(): void {
    const [oldest] = this.#waiting;
    if (!oldest || this.#handBackTimer || this.#prefetch !== undefined) return;
    const check = () => {
      this.#handBackTimer = undefined;
      // All of it, so that what is claimed next is still the oldest.
      if (performance.now() - (this.#waiting[0]?.since ?? Number.POSITIVE_INFINITY) >= HAND_BACK_AFTER) this.handBack();
      this.#watchWaiting();
    };
    this.#handBackTimer = setTimeout(check, Math.max(0, oldest.since + HAND_BACK_AFTER - performance.now())).unref();
  }
}
