import { detached } from "../timing.ts";
import type { Execution, Host } from "./execution.ts";
import { Pace } from "./pace.ts";
import type { Item, Settlement } from "./source.ts";

export interface SlotsOptions<I extends Item> {
  readonly concurrency: number;
  readonly prefetch: number | undefined;
  begin(item: I): Execution;
  settle(execution: Execution, settlement: Settlement): void;
  handBack(item: I): void;
  /** A slot came free. */
  changed(): void;
}

/** Claimed work that has not started by now goes back, for a worker with time for it. */
const HAND_BACK_AFTER = 250;
/** Quick handlers chain without ever reaching the event loop. This is how long they may keep it waiting. */
const LONGEST_SLICE = 10;

/** Runs claimed work, so many at a time, and keeps what was claimed ahead until a slot is free. */
export class Slots<I extends Item> implements Host {
  readonly running = new Set<Execution>();
  readonly #options: SlotsOptions<I>;
  readonly #pace = new Pace();
  #waiting: Array<{ readonly item: I; readonly since: number }> = [];
  /** Slots that ended work still holds: a handler that ignores its signal, or a slow hook. */
  #lingering = 0;
  #paused = 0;
  #filling = false;
  #sliceStart: number | undefined;
  #handBackTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(options: SlotsOptions<I>) {
    this.#options = options;
  }

  get empty(): boolean {
    return this.running.size + this.#waiting.length + this.#lingering === 0;
  }

  /** How many items to ask for, when `asked` are already on their way. */
  appetite(asked: number): number {
    const { concurrency, prefetch } = this.#options;
    const ahead = prefetch ?? this.#pace.recent(performance.now());
    const free = concurrency - this.running.size - this.#lingering - this.#waiting.length - asked;
    // No more than half of what may be held, so that a second call can be in flight beside this one.
    return Math.max(0, free, Math.min(free + ahead, Math.ceil((concurrency + ahead) / 2)));
  }

  accept(items: readonly I[]): void {
    const since = performance.now();
    for (const item of items) this.#waiting.push({ item, since });
    this.#fill(since);
    this.#watchWaiting();
  }

  /** Hands back the work that has not started, or the part of it that `chosen` picks. */
  handBack(chosen: (item: I) => boolean = () => true): void {
    const waiting = this.#waiting;
    this.#waiting = [];
    for (const entry of waiting) {
      if (chosen(entry.item)) this.#options.handBack(entry.item);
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

  settle(execution: Execution, settlement: Settlement): void {
    const now = performance.now();
    this.running.delete(execution);
    this.#pace.record(now);
    this.#options.settle(execution, settlement);
    this.#fill(now);
  }

  occupy(activity: Promise<unknown>): void {
    this.#lingering++;
    const free = () => {
      this.#lingering--;
      this.#fill(performance.now());
      this.#options.changed();
    };
    activity.then(free, free);
  }

  #fill(now: number): void {
    // A handler that ends synchronously comes back here. The loop below goes on in its place.
    if (this.#filling) return;
    this.#filling = true;
    while (this.#waiting.length > 0 && this.#hasFreeSlot() && !this.#sliceIsOver(now)) {
      const { item } = this.#waiting.shift() as { item: I };
      detached(() => {
        const execution = this.#options.begin(item);
        this.running.add(execution);
        execution.start(this);
      });
      if (this.#hasFreeSlot()) now = performance.now();
    }
    this.#filling = false;
  }

  #hasFreeSlot(): boolean {
    return this.#paused === 0 && this.running.size + this.#lingering < this.#options.concurrency;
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
    if (!oldest || this.#handBackTimer || this.#options.prefetch !== undefined) return;
    const check = () => {
      this.#handBackTimer = undefined;
      // All of it, so that what is claimed next is still the oldest.
      if (performance.now() - (this.#waiting[0]?.since ?? Number.POSITIVE_INFINITY) >= HAND_BACK_AFTER) this.handBack();
      this.#watchWaiting();
    };
    this.#handBackTimer = setTimeout(check, Math.max(0, oldest.since + HAND_BACK_AFTER - performance.now())).unref();
  }
}
