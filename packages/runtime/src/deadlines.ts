import { detached } from "./timing.ts";

interface Pending {
  readonly end: number;
  reject(reason: Error): void;
}

/** Gives replies a time to come by. One timer serves them all, since making one is a good part of a small call's cost. */
export class Deadlines {
  readonly #lateness: () => Error;
  readonly #pending = new Set<Pending>();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #ringsAt = Number.POSITIVE_INFINITY;

  constructor(lateness: () => Error) {
    this.#lateness = lateness;
  }

  /** Settles as `reply` does, or rejects once `performance.now()` has reached `end`. */
  watch<T>(reply: Promise<T>, end: number): Promise<T> {
    return new Promise((resolve, reject) => {
      const pending = { end, reject };
      this.#pending.add(pending);
      if (end < this.#ringsAt) this.#ringAt(end);
      else this.#timer?.ref();
      reply.then(
        (value) => {
          this.#forget(pending);
          resolve(value);
        },
        (error) => this.#fail(pending, error),
      );
    });
  }

  /** Rejects all that are pending. */
  abandon(reason: () => Error): void {
    for (const pending of this.#pending) this.#fail(pending, reason());
  }

  #fail(pending: Pending, reason: Error): void {
    this.#forget(pending);
    pending.reject(reason);
  }

  #forget(pending: Pending): void {
    this.#pending.delete(pending);
    if (this.#pending.size === 0) this.#timer?.unref();
  }

  #ringAt(time: number): void {
    clearTimeout(this.#timer);
    this.#ringsAt = time;
    // After a blocked event loop, timers fire before sockets are read: let a reply that has arrived win.
    const ring = () => setImmediate((now) => this.#expire(now), performance.now());
    this.#timer = detached(() => setTimeout(ring, Math.max(1, Math.ceil(time - performance.now()))));
  }

  #expire(now: number): void {
    let next = Number.POSITIVE_INFINITY;
    for (const pending of this.#pending) {
      if (pending.end <= now) this.#fail(pending, this.#lateness());
      else next = Math.min(next, pending.end);
    }
    this.#ringsAt = next;
    if (this.#pending.size > 0) this.#ringAt(next);
  }
}
