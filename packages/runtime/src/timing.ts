import { AsyncResource } from "node:async_hooks";

const root = new AsyncResource("scallion");

/**
 * Calls `fn` in an async context that holds nothing of its caller's. Each call gets a resource of its own, so
 * that not even `enterWith` reaches the next one.
 */
export function detached<T>(fn: () => T): T {
  return root.runInAsyncScope(() => new AsyncResource("scallion").runInAsyncScope(fn));
}

let deferred: Array<() => void> = [];

/** Calls `fn` once the promise callbacks that are ready have all run, without a turn of the event loop. */
function afterMicrotasks(fn: () => void): void {
  // One tick serves all, since each costs an async resource.
  if (deferred.push(fn) === 1) root.runInAsyncScope(queueMicrotask, undefined, tickDeferred);
}

function tickDeferred(): void {
  const due = deferred;
  deferred = [];
  process.nextTick(() => {
    for (const fn of due) fn();
  });
}

/** A trigger for `fn`. However often it is pulled, `fn` runs once, after the work that is ready now. */
export function coalesced(fn: () => void): () => void {
  let pending = false;
  const run = () => {
    pending = false;
    fn();
  };
  return () => {
    if (pending) return;
    pending = true;
    afterMicrotasks(run);
  };
}

/** Settles as `promise` does or, after `ms`, as `onLate` does. */
export function within<T, Late>(
  ms: number,
  promise: Promise<T>,
  onLate: () => Late,
  { unref = false } = {},
): Promise<T | Late> {
  return new Promise((resolve, reject) => {
    let settled = false;
    const expire = () => {
      try {
        if (!settled) resolve(onLate());
      } catch (error) {
        reject(error);
      }
    };
    // After a blocked event loop, timers fire before sockets are read: let a reply that has arrived win.
    const timer = setTimeout(() => setImmediate(expire), ms);
    if (unref) timer.unref();
    const settle =
      <V>(finish: (value: V) => void) =>
      (value: V) => {
        settled = true;
        clearTimeout(timer);
        finish(value);
      };
    promise.then(settle(resolve), settle(reject));
  });
}

/** Lets code wait until a condition holds, checking it at each `check()`. */
export class Conditions {
  /** Made on first use, since each run has several of these and most are never waited on. */
  #waiting: Map<() => void, () => boolean> | undefined;

  until(holds: () => boolean): Promise<void> {
    if (holds()) return Promise.resolve();
    this.#waiting ??= new Map();
    return new Promise((resolve) => this.#waiting?.set(resolve, holds));
  }

  check(): void {
    if (!this.#waiting?.size) return;
    for (const [resolve, holds] of this.#waiting) {
      if (!holds()) continue;
      this.#waiting.delete(resolve);
      resolve();
    }
  }
}

/** Runs `setUp` on the first call, and again on a later one only if it failed. */
export function once<T>(setUp: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => {
    result ??= detached(setUp).catch((error) => {
      result = undefined;
      throw error;
    });
    return result;
  };
}
