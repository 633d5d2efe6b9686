import type { Ctx } from "@scallion/kernel";
import { Context, Effect, Exit, Scheduler, type Scope, Tracer } from "effect";
import { ActiveSpan, Attempt } from "./attempt.ts";
import { type ErrorSchema, toError } from "./failures.ts";

/** What is left for a Layer to provide, once an attempt has given its ctx and its Scope. */
export type Needs<R> = Exclude<R, Attempt | Scope.Scope>;

/** A workflow suspends once its handler has gone as far as microtasks take it, so its fibers must not wait for more. */
const promptly = new Scheduler.MixedScheduler("async", (task) => {
  let cancelled = false;
  queueMicrotask(() => cancelled || task());
  return () => {
    cancelled = true;
  };
});
const usually = new Scheduler.MixedScheduler();

export interface RunOptions {
  readonly services: Context.Context<never>;
  readonly ctx: Ctx;
  /** Interrupts the Effect. The promise then rejects with its reason, once the Scope has closed. */
  readonly signal?: AbortSignal;
  /** It is the code between a workflow's steps. */
  readonly replays?: boolean;
  readonly error?: ErrorSchema<unknown> | undefined;
}

/** Runs an Effect in a Scope of its own. */
export async function run<A>(
  body: () => Effect.Effect<A, unknown, unknown>,
  { services, ctx, signal, replays, error }: RunOptions,
): Promise<A> {
  // Effect would still start one whose signal is aborted.
  signal?.throwIfAborted();
  const span = Context.get(services, ActiveSpan)();
  const own = Context.add(services, Attempt, ctx) as Context.Context<unknown>;
  const provided = span ? Context.add(own, Tracer.ParentSpan, span) : own;
  const exit = await Effect.runPromiseExitWith(provided)(Effect.scoped(Effect.suspend(body)), {
    signal,
    scheduler: replays ? promptly : usually,
  });
  if (Exit.isSuccess(exit)) return exit.value;
  throw signal?.aborted && Exit.hasInterrupts(exit) ? signal.reason : toError(exit.cause, error);
}

/** The services here and now, but for the span: work that comes later is no part of what registered its handler. */
export const servicesFor = <R>(): Effect.Effect<Context.Context<never>, never, Needs<R>> =>
  Effect.map(
    Effect.context<Needs<R>>(),
    (services) => Context.omit(Tracer.ParentSpan)(services) as Context.Context<never>,
  );
