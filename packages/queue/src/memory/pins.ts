import { Timeline, upsert } from "@scallion/runtime/memory";

/** Whose results are kept past their retention, and which of those their holders have yet to take. */
export class MemoryPins {
  readonly listeners = new Set<{ readonly holder: string; onEnded(): void }>();
  readonly #holders = new Map<string, string>();
  /** For each holder, the ids that have ended, by when it may take them. */
  readonly #arrivals = new Map<string, Timeline<string>>();

  has(id: string): boolean {
    return this.#holders.has(id);
  }

  pin(id: string, holder: string): void {
    this.#holders.set(id, holder);
  }

  /** The job has ended. */
  arrive(id: string, now: number): void {
    const holder = this.#holders.get(id);
    if (holder === undefined) return;
    this.#arrivalsFor(holder).set(id, now);
    for (const listener of this.listeners) if (listener.holder === holder) listener.onEnded();
  }

  /** The job has been replayed, and arrives again when it ends. */
  recall(id: string): void {
    for (const arrivals of this.#arrivals.values()) arrivals.delete(id);
  }

  /** Gives the ids that have arrived, and hides them for `lease` milliseconds. */
  take(holder: string, lease: number, now: number): string[] {
    const arrivals = this.#arrivalsFor(holder);
    const ids = [...arrivals.takeDue(now)];
    for (const id of ids) arrivals.set(id, now + lease);
    return ids;
  }

  release(id: string): void {
    this.recall(id);
    this.#holders.delete(id);
  }

  #arrivalsFor(holder: string): Timeline<string> {
    return upsert(this.#arrivals, holder, () => new Timeline<string>());
  }
}
