import {
  CancelledError,
  type Ctx,
  type Headers,
  type Kind,
  type Logger,
  type Outcome,
  ReleasedError,
  type Schema,
} from "@scallion/kernel";
import {
  type Assignment,
  Attempt,
  type AttemptRules,
  type Ending,
  type Hooks,
  isThenable,
  type MaybePromise,
  validate,
} from "@scallion/kernel/engine";
import type { RetryPolicy } from "../options.ts";
import { retryDelay } from "../retry.ts";
import { within } from "../timing.ts";
import type { Envelope, Serializer } from "../values/serializer.ts";
import type { Item, Loss, Settlement } from "./source.ts";

/** What all the handlers of one engine share. */
export interface Environment {
  readonly kind: Kind;
  readonly logger: Logger;
  readonly serializer: Serializer;
  readonly rules: AttemptRules;
}

/** A handler, with everything that was registered along with it. */
export interface Route {
  readonly environment: Environment;
  readonly name: string;
  readonly queue: string;
  readonly input: Schema | undefined;
  readonly output: Schema | undefined;
  readonly handler: (input: never, ctx: never) => unknown;
  readonly policy: RetryPolicy;
  /** Replaced whenever the engine gets another plugin. */
  hooks: Hooks;
  /** If the handler takes batches, where an attempt waits for its batch. */
  readonly gatherer?: { join(chain: Attempt): Promise<unknown>; drop(chain: Attempt, reason: unknown): void };
}

/** The lane, as an execution sees it. */
export interface Host {
  settle(execution: Execution, settlement: Settlement): void;
  /** Keeps a slot taken until `activity` ends. */
  occupy(activity: Promise<unknown>): void;
}

export interface Charge {
  /** The attempt that it counts as. */
  readonly attempt: number;
  /** It is not retried, whatever the budget. */
  readonly final: boolean;
  /** The onError hooks already know of it. */
  readonly reported: boolean;
}

/** How long aborted code that ignores its signal keeps its slot. */
export const ABORT_GRACE = 5000;

/** One attempt, from its claim to its last hook. Engines override the steps in which they differ. */
export class Execution<I extends Item = Item> implements Assignment {
  readonly item: I;
  readonly headers: Headers = {};
  readonly metadata: unknown;
  readonly chain: Attempt;
  protected readonly route: Route;
  #unreadable: unknown;
  #host!: Host;
  #ending: Ending | undefined;
  #reporting: MaybePromise<void> = undefined;
  #abandonTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(item: I, route: Route, open: (item: I, serializer: Serializer) => Envelope = openEnvelope) {
    this.item = item;
    this.route = route;
    try {
      ({ headers: this.headers, metadata: this.metadata } = open(item, route.environment.serializer));
    } catch (error) {
      this.#unreadable = error;
    }
    this.chain = new Attempt(this, route.hooks, route.environment.rules);
  }

  get kind(): Kind {
    return this.route.environment.kind;
  }

  get id(): string {
    return this.item.id;
  }

  get name(): string {
    return this.item.name;
  }

  get queue(): string {
    return this.route.queue;
  }

  get attempt(): number {
    return this.item.attempt;
  }

  get logger(): Logger {
    return this.route.environment.logger;
  }

  get timeout(): number | undefined {
    return this.route.policy.timeout;
  }

  get keepsScope(): boolean {
    return false;
  }

  /** Whether `stored` has anything to do. If not, it is not called, and the execution need not be kept until then. */
  get awaitsStore(): boolean {
    return this.chain.hooks.afterProcessed.length > 0 || isThenable(this.#reporting);
  }

  decode(): unknown {
    this.assertReadable();
    return this.route.environment.serializer.decode(this.item.body, `the input of "${this.name}"`);
  }

  validate(input: unknown): MaybePromise<unknown> {
    return validate(this.route.input, input, `input of "${this.name}"`);
  }

  handle(input: unknown, ctx: Ctx): unknown {
    const { handler, gatherer } = this.route;
    return gatherer ? gatherer.join(this.chain) : handler(input as never, ctx as never);
  }

  onAbort(reason: unknown): void {
    this.route.gatherer?.drop(this.chain, reason);
  }

  start(host: Host): void {
    this.#host = host;
    this.chain.run((ending) => this.conclude(ending));
  }

  /** Ends the attempt because its claim is gone, or is being given up. */
  abort(loss: Loss): void {
    this.interrupt(loss, lossError(loss));
  }

  /** The store has answered the settlement: with a loss, if the fence refused it. */
  stored(loss: Loss | undefined): void {
    const ending = this.#ending as Ending;
    const overruled = loss !== undefined && loss !== ending.outcome && ending.outcome !== "cancelled";
    const { outcome, value } = overruled ? { outcome: loss, value: lossError(loss) } : ending;
    const report = () =>
      this.chain.reportStored(outcome, outcome === "completed" || outcome === "suspended" ? undefined : value);
    const reported = isThenable(this.#reporting) ? this.#reporting.then(report) : report();
    if (isThenable(reported)) this.#host.occupy(reported);
  }

  /** Throws if the headers could not be decoded. */
  protected assertReadable(): void {
    if (this.#unreadable) throw this.#unreadable;
  }

  protected interrupt(outcome: Loss | "suspended", reason: Error): void {
    if (this.#ending) return;
    this.#abandonTimer ??= setTimeout(() => this.chain.abandon(), ABORT_GRACE).unref();
    this.chain.abort(outcome, reason);
  }

  /** Turns the chain's ending into a settlement. */
  protected conclude({ outcome, value }: Ending): void {
    if (outcome === "completed") this.#complete(value);
    else if (outcome === "failed" || outcome === "timed-out") this.#fail(outcome, value);
    else this.#submit({ outcome, value }, { to: outcome === "suspended" ? "suspended" : "released" });
  }

  /** Does what must precede the acknowledgement, and gives the text to store as the result. */
  protected finish(result: unknown): MaybePromise<string> {
    const { output, environment } = this.route;
    const encode = (valid: unknown) => environment.serializer.encode(valid, `the result of "${this.name}"`);
    if (!output) return encode(result);
    const valid = validate(output, result, `result of "${this.name}"`);
    return isThenable(valid) ? valid.then(encode) : encode(valid);
  }

  /** What a failure costs. */
  protected charge(_error: unknown): Charge {
    return { attempt: this.attempt, final: false, reported: false };
  }

  /** Tells the onError hooks of a failure, of the attempt or of one of its steps. */
  protected report(error: unknown, delay: number | undefined, step?: string): void {
    const failure = { error, willRetry: delay !== undefined, ...(step !== undefined && { step }) };
    const tell = () => this.chain.reportError(failure);
    this.#reporting = isThenable(this.#reporting) ? this.#reporting.then(tell) : tell();
  }

  /** Whoever has an onError hook reports failures their own way. Otherwise they must not pass unseen. */
  protected logFailure(what: string, err: unknown, delay: number | undefined): void {
    if (this.chain.hooks.onError.length > 0) return;
    if (delay === undefined) this.chain.ctx.logger.error({ err }, `${what} failed for good`);
    else this.chain.ctx.logger.warn({ err }, `${what} failed, and will be retried in ${delay} ms`);
  }

  /** Lets an engine add what only its own store reads. */
  protected describe(settlement: Settlement, _error: unknown): Settlement {
    return settlement;
  }

  #complete(result: unknown): void {
    const submit = (value: string) => this.#submit({ outcome: "completed", value: result }, { to: "completed", value });
    let text: MaybePromise<string>;
    try {
      text = this.finish(result);
    } catch (error) {
      this.#fail("failed", error);
      return;
    }
    if (isThenable(text)) text.then(submit, (error) => this.#fail("failed", error));
    else submit(text);
  }

  #fail(outcome: Outcome, error: unknown): void {
    const { policy, environment } = this.route;
    const { attempt, final, reported } = this.charge(error);
    const delay = final ? undefined : retryDelay(policy, attempt, error, this.chain.ctx.logger);
    this.chain.overrule(outcome);
    this.logFailure(`The ${this.kind} "${this.name}"`, error, delay);
    if (!reported) this.report(error, delay);
    const value = environment.serializer.encodeError(error);
    this.#submit(
      { outcome, value: error },
      delay === undefined ? { to: "failed", value, attempt } : { to: "retrying", value, attempt, delay },
    );
  }

  #submit(ending: Ending, { to, value, attempt, delay }: Omit<Settlement, "id" | "token">): void {
    this.#ending = ending;
    if (this.#abandonTimer) clearTimeout(this.#abandonTimer);
    const { id, token, limited } = this.item;
    const settlement = this.describe({ id, token, to, value, attempt, delay }, ending.value);
    const straggler =
      this.chain.running &&
      within(
        ABORT_GRACE,
        this.chain.running.catch(() => {}),
        () => {},
        { unref: true },
      );
    // Its key stays taken for as long as its slot does, and only the settlement frees the key.
    if (straggler && limited) void straggler.then(() => this.#host.settle(this, settlement));
    else {
      if (straggler) this.#host.occupy(straggler);
      this.#host.settle(this, settlement);
    }
  }
}

function openEnvelope(item: Item, serializer: Serializer): Envelope {
  return item.envelope === "" ? { headers: {}, metadata: undefined } : serializer.decodeEnvelope(item.envelope);
}

function lossError(loss: Loss): Error {
  return loss === "cancelled"
    ? new CancelledError("The work was cancelled")
    : new ReleasedError("The work was handed back, and will run again");
}
