import { coalesced } from "@scallion/runtime";
import type { Recorded, Slot } from "../store.ts";

/** The usual slot goes by its name alone, which needs no new string. No name holds a NUL. */
export const keyOf = ({ kind, attempt, name }: Slot): string =>
  kind === "step" && attempt === 1 ? name : `${kind} ${attempt}\0${name}`;

/**
 * Tells the handler its outcomes, one at a time and in their recorded order, and lets it react to each before the
 * next. Live and replayed outcomes take this same path, so `Promise.race` has the same winner every time.
 */
export class Playhead {
  /** How far into the history the handler has been told. */
  progress = 0;
  readonly #recorded = new Map<string, Recorded>();
  readonly #awaited = new Map<string, (entry: Recorded) => void>();
  /** Entries that are both recorded and awaited, the latest first. */
  readonly #ready: Recorded[] = [];
  readonly #onRest: () => void;
  /** Where each step stood that was undone before a replay. Its new outcome is told there, so races go as before. */
  readonly #redone = new Map<string, number>();
  /** The places of those that are awaited and have no new outcome yet. Nothing later is told until they have. */
  readonly #gaps = new Map<string, number>();
  #holds = 0;
  #stopped = false;

  /** Has it look again, once the handler has reacted to what it was last told. */
  readonly advanceSoon: () => void = coalesced(() => this.#advance());

  /** `onRest` is called when there is nothing to tell, and the handler has gone as far as it can. */
  constructor(onRest: () => void) {
    this.#onRest = onRest;
  }

  awaits(slot: Slot): boolean {
    return this.#awaited.has(keyOf(slot));
  }

  find(slot: Slot): Recorded | undefined {
    return this.#recorded.get(keyOf(slot));
  }

  record(entry: Recorded): void {
    const key = keyOf(entry);
    if (entry.kind === "undone" && !this.#redone.has(entry.name)) this.#redone.set(entry.name, entry.position);
    if (this.#gaps.size > 0) this.#gaps.delete(key);
    this.#recorded.set(key, entry);
    if (this.#awaited.has(key)) this.#enqueue(entry);
  }

  outcomeOf(slot: Slot): Promise<Recorded> {
    const entry = this.find(slot);
    const place = this.#placeOf(slot);
    if (entry) this.#enqueue(entry);
    else if (place !== undefined) this.#gaps.set(keyOf(slot), place);
    this.advanceSoon();
    return new Promise((resolve) => this.#awaited.set(keyOf(slot), resolve));
  }

  /** Tells nothing more until `reaction` has settled: it is part of how the handler takes what it was last told. */
  hold<T>(reaction: Promise<T>): Promise<T> {
    this.#holds++;
    return reaction.finally(() => {
      this.#holds--;
      this.advanceSoon();
    });
  }

  /** Nothing that is awaited now will be told. */
  forgetAwaited(): void {
    this.#awaited.clear();
    this.#ready.length = 0;
    this.#gaps.clear();
    this.#redone.clear();
  }

  /** Leaves the handler where it stands: nothing that it awaits will settle. */
  stop(): void {
    this.#stopped = true;
  }

  #placeOf({ kind, name }: Slot): number | undefined {
    return this.#redone.size > 0 && (kind === "step" || kind === "backoff") ? this.#redone.get(name) : undefined;
  }

  #rankOf(entry: Recorded): number {
    return this.#placeOf(entry) ?? entry.position;
  }

  #enqueue(entry: Recorded): void {
    let [low, high] = [0, this.#ready.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#rankOf(this.#ready[middle] as Recorded) > this.#rankOf(entry)) low = middle + 1;
      else high = middle;
    }
    this.#ready.splice(low, 0, entry);
    this.advanceSoon();
  }

  #advance(): void {
    if (this.#stopped || this.#holds > 0) return;
    const next = this.#ready.at(-1);
    const isBehindGap =
      next && this.#gaps.size > 0 && [...this.#gaps.values()].some((place) => place < this.#rankOf(next));
    const entry = isBehindGap ? undefined : this.#ready.pop();
    if (!entry) {
      this.#onRest();
      return;
    }
    const key = keyOf(entry);
    this.progress = Math.max(this.progress, entry.position + 1);
    this.#awaited.get(key)?.(entry);
    this.#awaited.delete(key);
    this.advanceSoon();
  }
}
