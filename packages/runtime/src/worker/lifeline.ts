import { LIVENESS } from "./source.ts";

/** Misses in a row for which a connection still counts. One that stays away is no sign of anything. */
const TRUSTED_FOR = 10;

/**
 * What a store has seen of a worker's dedicated connection. Once seen it counts, even while it is being replaced,
 * since a crash just after a restart or a slot move would otherwise take a minute to notice.
 */
export class Lifeline {
  readonly #onMiss: (misses: number) => void;
  #everSeen = false;
  #misses = 0;
  #missedAt = 0;

  /** `onMiss` is told how many regular beats in a row have missed the connection. */
  constructor(onMiss: (misses: number) => void) {
    this.#onMiss = onMiss;
  }

  get missed(): boolean {
    return this.#misses > 0;
  }

  /** Whether it counts even if the next beat misses it. */
  get trusted(): boolean {
    return this.#everSeen && this.#misses < TRUSTED_FOR;
  }

  /** Notes what a beat saw. Gives that beat's `verified`. */
  note(seen: boolean): boolean {
    const verified = seen || this.trusted;
    if (seen) [this.#everSeen, this.#misses] = [true, 0];
    // Hints bring beats in bursts, which give a new connection no time to be made.
    else if (!this.missed || performance.now() - this.#missedAt > LIVENESS.beatEvery / 2) {
      this.#missedAt = performance.now();
      this.#onMiss(++this.#misses);
    }
    return verified;
  }
}
