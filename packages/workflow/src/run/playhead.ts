import { coalesced } from "@scallion/runtime";
import type { Recorded, Slot } from "../store.ts";

export const keyOf = ({ kind, attempt, name }: Slot): string => `${kind} ${attempt} ${name}`;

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
  #stopped = false;

  /** Has it look again, once the handler has reacted to what it was last told. */
  readonly nudge: () => void = coalesced(() => this.#advance());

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
    this.#recorded.set(key, entry);
    if (this.#awaited.has(key)) this.#enqueue(entry);
  }

  outcomeOf(slot: Slot): Promise<Recorded> {
    const entry = this.find(slot);
    if (entry) this.#enqueue(entry);
    this.nudge();
    return new Promise((resolve) => this.#awaited.set(keyOf(slot), resolve));
  }

  /** Leaves the handler where it stands: nothing that it awaits will settle. */
  stop(): void {
    this.#stopped = true;
  }

  #enqueue(entry: Recorded): void {
    let [low, high] = [0, this.#ready.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#ready[middle] as Recorded).position > entry.position) low = middle + 1;
      else high = middle;
    }
    this.#ready.splice(low, 0, entry);
    this.nudge();
  }

  #advance(): void {
    if (this.#stopped) return;
    const entry = this.#ready.pop();
    if (!entry) {
      this.#onRest();
      return;
    }
    const key = keyOf(entry);
    this.progress = Math.max(this.progress, entry.position + 1);
    this.#awaited.get(key)?.(entry);
    this.#awaited.delete(key);
    this.nudge();
  }
}
