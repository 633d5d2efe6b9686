import { UsageError } from "./errors.ts";
import { isThenable } from "./promises.ts";

/** How a layer ended: `value` is what it returned or, if `failed`, what it threw. */
export interface Result {
  readonly failed: boolean;
  readonly value: unknown;
}

export type Leave = (result: Result) => void;
export type Layer<Subject> = (subject: Subject, next: (keys?: unknown) => Promise<unknown>) => unknown;

export const succeeded = (value: unknown): Result => ({ failed: false, value });
export const failed = (value: unknown): Result => ({ failed: true, value });

export const settling =
  <Value>(resolve: (value: Value) => void, reject: (error: unknown) => void): Leave =>
  (result) =>
    result.failed ? reject(result.value) : resolve(result.value as Value);

/** Runs layers around a core. Attempts, sends, steps and batches all go through this one chain. */
export abstract class Onion<Subject> {
  protected abstract readonly subject: Subject;
  protected abstract readonly layers: readonly Layer<Subject>[];
  protected abstract core(leave: Leave): void;

  /** What `next(keys)` does. */
  protected descend(depth: number, _keys: unknown, leave: Leave): void {
    this.enter(depth, leave);
  }

  /** Turns what happened inside into what `next()` shows. */
  protected reveal(result: Result): Result {
    return result;
  }

  protected enter(depth: number, leave: Leave): void {
    const layer = this.layers[depth];
    if (!layer) {
      this.core(leave);
      return;
    }
    let inner: Inner | undefined;
    let returned = false;

    const next = (keys?: unknown): Promise<unknown> => {
      if (inner) return refusal("next() was called twice");
      if (returned) return refusal("next() was called after its middleware had returned");
      inner = new Inner();
      this.descend(depth + 1, keys, (result) => inner?.settle(this.reveal(result)));
      return inner;
    };

    const finish: Leave = (own) => {
      returned = true;
      if (!inner) leave(own);
      else if (inner.result) leave(combine(own, inner.result, inner.watched));
      else inner.onSettled = (result) => leave(combine(own, result, false));
    };

    try {
      const outcome = layer(this.subject, next);
      // One that only hands on what `next()` gave has nothing of its own to wait for.
      follow(outcome === inner && !inner?.watched ? undefined : outcome, finish);
    } catch (error) {
      finish(failed(error));
    }
  }
}

/** Reports how a returned value or promise ends. */
export function follow(returned: unknown, leave: Leave): void {
  if (!isThenable(returned)) leave(succeeded(returned));
  else {
    returned.then(
      (value) => leave(succeeded(value)),
      (error) => leave(failed(error)),
    );
  }
}

/** A layer's own result stands, except that it cannot lose what it never looked at or forgot to return. */
function combine(own: Result, inner: Result, seen: boolean): Result {
  if (own.failed) return own;
  if (inner.failed) return seen ? own : inner;
  return own.value === undefined ? inner : own;
}

/**
 * The promise that `next()` returns. It knows whether anyone waited on it, which tells a failure that was
 * caught from one that was dropped: `await`, `then` and `catch` all begin by reading `constructor`.
 */
class Inner extends Promise<unknown> {
  watched = false;
  result: Result | undefined;
  onSettled: Leave | undefined;
  readonly #resolve: (value: unknown) => void;
  readonly #reject: (error: unknown) => void;

  static {
    Object.defineProperty(Inner.prototype, "constructor", {
      get(this: Inner) {
        this.watched = true;
        return Promise;
      },
    });
  }

  constructor() {
    let resolve!: (value: unknown) => void;
    let reject!: (error: unknown) => void;
    super((onValue, onError) => {
      resolve = onValue;
      reject = onError;
    });
    this.#resolve = resolve;
    this.#reject = reject;
  }

  settle(result: Result): void {
    this.result = result;
    if (result.failed) {
      // The chain carries a dropped failure outward, so it must not also be an unhandled rejection.
      const { watched } = this;
      this.catch(() => {});
      this.watched = watched;
      this.#reject(result.value);
    } else this.#resolve(result.value);
    this.onSettled?.(result);
  }
}

function refusal(reason: string): Inner {
  const promise = new Inner();
  promise.settle(failed(new UsageError(reason)));
  return promise;
}

/** An onion around a function, with no rules of its own. */
class PlainOnion<Subject> extends Onion<Subject> {
  protected readonly subject: Subject;
  protected readonly layers: readonly Layer<Subject>[];
  readonly #run: () => unknown;

  constructor(layers: readonly Layer<Subject>[], subject: Subject, run: () => unknown) {
    super();
    this.layers = layers;
    this.subject = subject;
    this.#run = run;
  }

  protected core(leave: Leave): void {
    try {
      follow(this.#run(), leave);
    } catch (error) {
      leave(failed(error));
    }
  }

  run(): Promise<unknown> {
    return new Promise((resolve, reject) => this.enter(0, settling(resolve, reject)));
  }
}

/** Runs `core` inside `layers`, the first of them outermost. */
export function around<Subject>(
  layers: readonly Layer<Subject>[],
  subject: Subject,
  core: () => unknown,
): Promise<unknown> {
  return new PlainOnion(layers, subject, core).run();
}
