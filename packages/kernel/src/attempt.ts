import { AsyncResource } from "node:async_hooks";
import { AttemptContext, type Ctx, type Delivery, extendContext, type Outcome } from "./context.ts";
import { ambient } from "./current.ts";
import { Skip, TimeoutError } from "./errors.ts";
import type { Hooks } from "./hooks.ts";
import { failed, follow, type Layer, type Leave, Onion, type Result, succeeded } from "./onion.ts";
import type { Failure } from "./plugin.ts";
import { inOrder, isThenable, type MaybePromise } from "./promises.ts";

/** What an engine fixes once, for all its attempts. */
export interface AttemptRules {
  /** Whether `next()` rejects with the reason for an abort, or resolves. */
  readonly onAbort: "reject" | "resolve";
  /** The built-in keys, with those that the engine adds. */
  readonly reserved: ReadonlySet<string>;
  readonly context: object | undefined;
}

/** A delivery, and what to do with it. */
export interface Assignment extends Delivery {
  readonly timeout: number | undefined;
  /** Set it to use `inside` after the chain has returned. */
  readonly keepsScope: boolean;
  handle(input: unknown, ctx: Ctx): unknown;
  /** Hears of an abort as a listener on the signal would, without the cost of making one. */
  onAbort?(reason: unknown): void;
}

/** How the whole chain ended: `value` is the result if it completed, else the error or the abort's reason. */
export interface Ending {
  readonly outcome: Outcome;
  readonly value: unknown;
}

export type AbortOutcome = Exclude<Outcome, "completed" | "failed">;

/** One pass of one delivery through `onReceive`, the middleware and the handler. */
export class Attempt extends Onion<Ctx> {
  readonly hooks: Hooks;
  protected readonly subject: AttemptContext;
  protected readonly layers: readonly Layer<Ctx>[];
  readonly #assignment: Assignment;
  readonly #rules: AttemptRules;
  #controller: AbortController | undefined;
  /** The reason that the signal carries. A timeout that middleware may catch sets this and not `#abort`. */
  #signalled: Ending | undefined;
  /** The abort that wins over whatever the chain does next. */
  #abort: Ending | undefined;
  #leaveHandler: Leave | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #scope: AsyncResource | undefined;
  #onEnd: ((ending: Ending) => void) | undefined;
  #ended = false;
  #running: Promise<unknown> | undefined;

  constructor(assignment: Assignment, hooks: Hooks, rules: AttemptRules) {
    super();
    this.#assignment = assignment;
    this.hooks = hooks;
    this.#rules = rules;
    this.layers = hooks.aroundAttempt;
    this.subject = new AttemptContext(assignment, this);
    if (rules.context) Object.assign(this.subject, rules.context);
  }

  get ctx(): Ctx {
    return this.subject;
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      if (this.#signalled) this.#controller.abort(this.#signalled.value);
    }
    return this.#controller.signal;
  }

  /** The handler's promise while it is pending. After an abort it can outlive the chain. */
  get running(): Promise<unknown> | undefined {
    return this.#running;
  }

  /** Runs the chain, and calls `onEnd` once. */
  run(onEnd: (ending: Ending) => void): void {
    this.#onEnd = onEnd;
    ambient.run(this, () => {
      const leave: Leave = (result) => this.#end(result);
      if (this.hooks.onReceive.length === 0) return this.descend(0, undefined, leave);
      const receive = async () => inOrder(this.hooks.onReceive, (hook) => hook(this.subject));
      follow(receive(), (result) => (result.failed ? leave(result) : this.descend(0, undefined, leave)));
    });
  }

  /** Ends the handler's part now, whatever the handler does. The first abort wins. */
  abort(outcome: AbortOutcome, reason: unknown): void {
    if (this.#abort || this.#ended) return;
    this.#abort = { outcome, value: reason };
    this.#interrupt(this.#abort);
  }

  /** Ends the handler's part as having run past `timeout`. */
  timeOut(timeout: number): void {
    if (this.#ended) return;
    const error = new TimeoutError(`The handler of "${this.subject.name}" ran past its timeout of ${timeout} ms`);
    if (this.#rules.onAbort === "resolve") this.abort("timed-out", error);
    else this.#interrupt({ outcome: "timed-out", value: error });
  }

  /** Stops waiting for middleware that has not returned since the abort. */
  abandon(): void {
    if (this.#abort) this.#end(failed(this.#abort.value));
  }

  /** Calls `fn` in the async context of the innermost layer that was reached. */
  inside<T>(fn: () => T): T {
    return this.#scope ? this.#scope.runInAsyncScope(fn) : ambient.run(this, fn);
  }

  /** Changes the outcome after the chain has ended, as when its result turns out to be invalid. */
  overrule(outcome: Outcome): void {
    this.subject.outcome = outcome;
  }

  /** Tells the `onError` hooks of a failure. It never throws. */
  reportError(failure: Omit<Failure, "ctx">): MaybePromise<void> {
    return this.#observe("onError", this.hooks.onError, (hook) => hook({ ...failure, ctx: this.subject }));
  }

  /** Tells the `afterProcessed` hooks what the store now has. It never throws. */
  reportStored(outcome: Outcome, error: unknown): MaybePromise<void> {
    this.overrule(outcome);
    return this.#observe("afterProcessed", this.hooks.afterProcessed, (hook) => hook(this.subject, error));
  }

  protected override descend(depth: number, keys: unknown, leave: Leave): void {
    try {
      if (keys !== undefined) extendContext(this.subject, keys, this.#rules.reserved);
    } catch (error) {
      leave(failed(error));
      return;
    }
    if (this.#assignment.keepsScope) this.#scope = new AsyncResource("scallion.attempt");
    this.enter(depth, leave);
  }

  protected core(leave: Leave): void {
    this.#leaveHandler = leave;
    const start = (input: Result) => (input.failed ? this.#settle(input) : this.#startHandler(input.value));
    if (this.#abort) this.#settle(failed(this.#abort.value));
    else follow(AttemptContext.parsed(this.subject), start);
  }

  protected override reveal(result: Result): Result {
    const { outcome, value } = this.#judge(result);
    if (!this.#ended) this.subject.outcome = outcome;
    if (outcome === "completed") return result.failed ? succeeded(value) : result;
    return this.#abort && this.#rules.onAbort === "resolve" ? succeeded(undefined) : failed(value);
  }

  #judge(result: Result): Ending {
    if (this.#abort) return this.#abort;
    if (!result.failed) return { outcome: "completed", value: result.value };
    if (result.value instanceof Skip) return { outcome: "completed", value: undefined };
    if (this.#signalled && result.value === this.#signalled.value) return this.#signalled;
    return { outcome: "failed", value: result.value };
  }

  #startHandler(input: unknown): void {
    if (this.#abort) return;
    const { timeout } = this.#assignment;
    if (timeout !== undefined) this.#timer = setTimeout(() => this.timeOut(timeout), timeout);
    let returned: unknown;
    try {
      returned = this.#assignment.handle(input, this.subject);
    } catch (error) {
      this.#settle(failed(error));
      return;
    }
    // A lazy thenable, such as a query builder, would do its work again for a second `then`.
    if (isThenable(returned)) returned = this.#running = Promise.resolve(returned);
    follow(returned, (result) => {
      this.#running = undefined;
      this.#settle(result);
    });
  }

  #interrupt(ending: Ending): void {
    this.#signalled ??= ending;
    this.#assignment.onAbort?.(ending.value);
    this.#controller?.abort(ending.value);
    this.#settle(failed(ending.value));
  }

  /** Settles the innermost `next()`, the first time that it is called. */
  #settle(result: Result): void {
    const leave = this.#leaveHandler;
    this.#leaveHandler = undefined;
    if (this.#timer) clearTimeout(this.#timer);
    leave?.(result);
  }

  #end(result: Result): void {
    if (this.#ended) return;
    this.#ended = true;
    const ending = this.#judge(result);
    this.subject.outcome = ending.outcome;
    this.#onEnd?.(ending);
  }

  #observe<Hook>(name: string, hooks: readonly Hook[], call: (hook: Hook) => unknown): MaybePromise<void> {
    if (hooks.length === 0) return;
    const log = (err: unknown) => this.subject.logger.error({ err }, `An ${name} hook threw`);
    return ambient.run(this, () =>
      inOrder(hooks, (hook) => {
        try {
          const returned = call(hook);
          return isThenable(returned) ? Promise.resolve(returned).catch(log) : undefined;
        } catch (error) {
          return log(error);
        }
      }),
    );
  }
}
