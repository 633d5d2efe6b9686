import { detached } from "./timing.ts";

/** Each heartbeat looks for what is due, so only the near future needs a timer. */
const HORIZON = 2000;

/** Rings at the earliest of the times that it is set for. It does not keep the process alive. */
export class Alarm {
  readonly #ring: () => void;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #at = Number.POSITIVE_INFINITY;

  constructor(ring: () => void) {
    this.#ring = ring;
  }

  set(ms: number): void {
    const at = performance.now() + ms;
    if (ms > HORIZON || at >= this.#at) return;
    this.clear();
    this.#at = at;
    const ring = () => {
      this.clear();
      this.#ring();
    };
    this.#timer = detached(() => setTimeout(ring, ms).unref());
  }

  clear(): void {
    clearTimeout(this.#timer);
    this.#at = Number.POSITIVE_INFINITY;
  }
}
