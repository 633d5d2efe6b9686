import type { Batch } from "./batch.ts";
import type { Ctx, Kind } from "./context.ts";
import { UsageError } from "./errors.ts";
import type { Logger } from "./logger.ts";
import type { Next } from "./middleware.ts";
import type { Send } from "./send.ts";

/** What a plugin may assume of any engine that it is added to. */
export interface EngineInfo {
  readonly kind: Kind;
  readonly logger: Logger;
}

/** What `onError` is told of an attempt that failed. */
export interface Failure<C = Ctx> {
  readonly error: unknown;
  readonly ctx: C;
  readonly willRetry: boolean;
  /** The name of the workflow step, if it is a step that failed. */
  readonly step?: string;
}

/** One attempt at one step of a workflow run. */
export interface StepInfo {
  readonly name: string;
  readonly attempt: number;
  /** It is the step's undo that runs. */
  readonly undo: boolean;
  readonly ctx: Ctx;
}

/** Any of these hooks, on an object or a class instance. One instance serves all work. */
export interface Plugin<C = Ctx> {
  /** Names the plugin in logs and errors. */
  readonly name?: string;
  /** Refuse to run a batch handler, rather than skip this plugin's `aroundAttempt` for it. */
  readonly required?: boolean;
  /** When the plugin is added, to an engine or to one handler. */
  attach?(engine: EngineInfo): void;
  /** First, for every delivery, before decoding. A throw fails the attempt. */
  onReceive?(ctx: C): unknown;
  /** Wraps decoding, validation and the handler. */
  aroundAttempt?: (ctx: C, next: Next) => unknown;
  /** Wraps every send, if the plugin is on the engine itself. `next()` gives the id. */
  aroundSend?(send: Send, next: () => Promise<string>): unknown;
  /** Once a send has succeeded, if the plugin is on the engine itself. It can change nothing, and costs less. */
  afterSend?(send: Send, id: string): void;
  /** Wraps a batch handler. */
  aroundBatch?(batch: Batch, next: () => Promise<unknown>): unknown;
  /** Wraps each attempt at a workflow step. A step that is replayed from history does not pass through it. */
  aroundStep?(step: StepInfo, next: () => Promise<unknown>): unknown;
  /** After each failed attempt. It can change nothing. */
  onError?(failure: Failure<C>): unknown;
  /** Always and last, once the store has the outcome. */
  afterProcessed?(ctx: C, error: unknown): unknown;
  /** Before the first worker that uses this plugin starts. */
  start?(): unknown;
  /** After the last worker that uses this plugin has stopped. */
  stop?(): unknown;
}

export const HOOK_NAMES = [
  ...(["attach", "onReceive", "aroundAttempt", "aroundSend", "aroundBatch", "aroundStep"] as const),
  ...(["afterSend", "onError", "afterProcessed", "start", "stop"] as const),
];

/** Marks a hook that only passes through. A global symbol, so that another copy of the kernel sees it too. */
export const PASSES_THROUGH: unique symbol = Symbol.for("scallion.passes-through");

/** The class form of a plugin: every hook passes through until you override it. */
export class BaseMiddleware<C extends Ctx = Ctx> implements Plugin<C> {
  #engine: EngineInfo | undefined;

  static {
    for (const name of HOOK_NAMES)
      if (name !== "attach") Object.assign(BaseMiddleware.prototype[name], { [PASSES_THROUGH]: true });
  }

  /** The engine that this instance was last added to. */
  get engine(): EngineInfo {
    if (!this.#engine) throw new UsageError("This middleware has no engine until it is added to one");
    return this.#engine;
  }

  attach(engine: EngineInfo): void {
    this.#engine = engine;
  }

  aroundAttempt(_ctx: C, next: Next): unknown {
    return next();
  }

  aroundSend(_send: Send, next: () => Promise<string>): unknown {
    return next();
  }

  aroundBatch(_batch: Batch, next: () => Promise<unknown>): unknown {
    return next();
  }

  aroundStep(_step: StepInfo, next: () => Promise<unknown>): unknown {
    return next();
  }

  afterSend(_send: Send, _id: string): void {}
  onReceive(_ctx: C): void | Promise<void> {}
  onError(_failure: Failure<C>): void | Promise<void> {}
  afterProcessed(_ctx: C, _error: unknown): void | Promise<void> {}
  start(): void | Promise<void> {}
  stop(): void | Promise<void> {}
}
