const WINDOW = 20;
/** Past this, a longer round trip costs more than it saves. */
const MOST = 500;

/** Counts what finished in the last 20 ms: the amount of work that is safe to claim ahead. */
export class Pace {
  readonly #finishes: number[] = [];

  record(now: number): void {
    if (this.#finishes.push(now) > MOST) this.#finishes.shift();
  }

  recent(now: number): number {
    while (this.#finishes.length > 0 && (this.#finishes[0] as number) < now - WINDOW) this.#finishes.shift();
    return this.#finishes.length;
  }
}
