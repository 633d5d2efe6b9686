import { UsageError } from "./errors.ts";
import { bindLogger, type Logger } from "./logger.ts";
import { isThenable, type MaybePromise } from "./promises.ts";

/** What an engine works on. */
export type Kind = "task" | "workflow" | "message";
/** How an attempt ended. Commit what middleware began only if it is "completed". */
export type Outcome = "completed" | "failed" | "timed-out" | "cancelled" | "released" | "suspended";
/** Values that travel beside an input, and can be read even when that cannot. */
export type Headers = Record<string, unknown>;

/** What every handler, middleware and hook gets, on every engine. There is one for each attempt. */
export interface Ctx {
  readonly kind: Kind;
  readonly id: string;
  /** The name of the task, workflow or stream. */
  readonly name: string;
  readonly queue: string;
  /** Counts from 1. Resumes, hand-backs and crashes do not raise it. */
  readonly attempt: number;
  /** Decoded on first read. It is not validated until `parse()` has resolved, as it has in a handler. */
  readonly input: unknown;
  readonly headers: Headers;
  readonly metadata: unknown;
  readonly signal: AbortSignal;
  /** How the `next()` that just settled ended; in `afterProcessed`, what was stored. */
  readonly outcome: Outcome | undefined;
  /** Scratch space for the hooks of one attempt. */
  readonly locals: Record<PropertyKey, unknown>;
  readonly logger: Logger;
  /** Validates the input against its schema, once. */
  readonly parse: () => Promise<unknown>;
}

/** One delivery of a job, run or message, as an engine presents it to the kernel. */
export interface Delivery extends Pick<Ctx, "kind" | "id" | "name" | "queue" | "attempt" | "headers" | "metadata"> {
  readonly logger: Logger;
  decode(): unknown;
  validate(input: unknown): MaybePromise<unknown>;
}

/** Keys that neither `context` nor `next(keys)` may replace. `logger` is not among them. */
export const BUILT_IN_KEYS: readonly string[] = [
  ...["kind", "id", "name", "queue", "attempt", "input", "headers", "metadata"],
  ...["signal", "outcome", "locals", "parse", "__proto__"],
];

const UNREAD = Symbol("unread");

/** Whatever costs time to make is made on first read, since most attempts read little. */
export class AttemptContext implements Ctx {
  readonly kind: Kind;
  readonly id: string;
  readonly name: string;
  readonly queue: string;
  readonly attempt: number;
  readonly headers: Headers;
  readonly metadata: unknown;
  outcome: Outcome | undefined = undefined;

  readonly #delivery: Delivery;
  readonly #source: { readonly signal: AbortSignal };
  #input: unknown = UNREAD;
  #parsed: unknown = UNREAD;
  #parse: Ctx["parse"] | undefined;
  #locals: Ctx["locals"] | undefined;
  #logger: Logger | undefined;

  constructor(delivery: Delivery, source: { readonly signal: AbortSignal }) {
    this.kind = delivery.kind;
    this.id = delivery.id;
    this.name = delivery.name;
    this.queue = delivery.queue;
    this.attempt = delivery.attempt;
    this.headers = delivery.headers;
    this.metadata = delivery.metadata;
    this.#delivery = delivery;
    this.#source = source;
  }

  get input(): unknown {
    if (this.#input === UNREAD) this.#input = this.#delivery.decode();
    return this.#input;
  }

  get signal(): AbortSignal {
    return this.#source.signal;
  }

  get locals(): Ctx["locals"] {
    this.#locals ??= {};
    return this.#locals;
  }

  get logger(): Logger {
    const { kind, id, name, queue, attempt, metadata } = this;
    // Neither `name` nor `message`: loggers keep those for their own name and for the line's text.
    const field = kind === "message" ? "stream" : kind;
    this.#logger ??= bindLogger(this.#delivery.logger, { [field]: name, id, queue, attempt, metadata });
    return this.#logger;
  }

  set logger(logger: Logger) {
    this.#logger = logger;
  }

  get parse(): Ctx["parse"] {
    this.#parse ??= async () => AttemptContext.parsed(this);
    return this.#parse;
  }

  /** The validated input, without a promise unless the schema needs one. */
  static parsed(ctx: AttemptContext): MaybePromise<unknown> {
    if (ctx.#parsed !== UNREAD) return ctx.#parsed;
    try {
      const parsed = ctx.#delivery.validate(ctx.input);
      if (isThenable(parsed)) {
        ctx.#parsed = parsed.then((input) => {
          ctx.#input = input;
          return input;
        });
      } else ctx.#parsed = ctx.#input = parsed;
    } catch (error) {
      ctx.#parsed = Promise.reject(error);
    }
    return ctx.#parsed;
  }
}

/** Merges keys flat onto a ctx. A reserved key may only be passed back unchanged, as `{ ...ctx }` does. */
export function extendContext(ctx: Ctx, keys: unknown, reserved: ReadonlySet<string>): void {
  if (typeof keys !== "object" || keys === null) throw new UsageError("next() takes an object of keys to add to ctx");
  const [target, added] = [ctx, keys] as unknown as [Record<string, unknown>, Record<string, unknown>];
  for (const key of Object.keys(added)) {
    if (!reserved.has(key)) target[key] = added[key];
    else if (!Object.is(target[key], added[key])) {
      throw new UsageError(`next() cannot replace the built-in ctx.${key}. Add the value under another key`);
    }
  }
}
