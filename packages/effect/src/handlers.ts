import { AsyncResource } from "node:async_hooks";
import type { Ctx, Schema } from "@scallion/kernel";
import { Effect } from "effect";
import type { ErrorSchema } from "./failures.ts";
import { type Needs, run, servicesFor } from "./run.ts";

/** The ctx that an engine's middleware gets, with all that has been added to it. */
type CtxOf<Engine> = Engine extends { onError(fn: (failure: { readonly ctx: infer C }) => unknown): unknown } ? C : Ctx;

interface Contract<Input, Output> {
  readonly name: string;
  readonly input?: Schema<unknown, Input> | undefined;
  readonly body?: Schema<unknown, Input> | undefined;
  readonly output?: Schema<Output, unknown> | undefined;
}

type Register = (contract: never, handler: never, options: never) => unknown;
type OptionsOf<Method> = Method extends (contract: never, handler: never, options: infer Options) => unknown
  ? Options
  : never;

/** What `handle` and `subscribe` take besides the engine's own options. */
export interface FailureOptions {
  /** Failures that fit this schema are stored with their fields, for `call` and `step` to give back typed. */
  readonly error?: ErrorSchema<unknown>;
}

function register<R>(
  add: Register,
  contract: object,
  body: (input: never, ctx: never) => Effect.Effect<unknown, unknown, R>,
  { error, ...options }: FailureOptions = {},
): Effect.Effect<void, never, Needs<R>> {
  return Effect.map(servicesFor<R>(), (services) => {
    const handler = (input: never, ctx: Ctx) =>
      run(() => body(input, ctx as never), {
        services,
        ctx,
        signal: ctx.signal,
        replays: ctx.kind === "workflow",
        error,
      });
    add(contract as never, handler as never, options as never);
  });
}

/** Registers an Effect as the handler of a task or a workflow. Each attempt has a Scope, and an abort interrupts it. */
export function handle<Engine extends { handle: Register }, Input, Output, R>(
  engine: Engine,
  contract: Contract<Input, Output>,
  body: (input: Input, ctx: CtxOf<Engine>) => Effect.Effect<NoInfer<Output>, unknown, R>,
  options?: NonNullable<OptionsOf<Engine["handle"]>> & FailureOptions,
): Effect.Effect<void, never, Needs<R>> {
  return register((...args) => engine.handle(...args), contract, body, options);
}

/** The same for a subscription to a stream. */
export function subscribe<Broker extends { subscribe: Register }, Body, R>(
  broker: Broker,
  stream: Contract<Body, unknown>,
  body: (body: Body, ctx: CtxOf<Broker>) => Effect.Effect<unknown, unknown, R>,
  options: OptionsOf<Broker["subscribe"]> & FailureOptions,
): Effect.Effect<void, never, Needs<R>> {
  return register((...args) => broker.subscribe(...args), stream, body, options);
}

/** Runs the rest of the chain, with these keys added to ctx. It fails with what that throws. */
export type EffectNext = (keys?: object) => Effect.Effect<unknown, unknown>;

/** Makes a middleware of an Effect, for `.use` on any engine. It is not interrupted: an abort settles `next`. */
export function middleware<R>(
  body: (ctx: Ctx, next: EffectNext) => Effect.Effect<unknown, unknown, R>,
): Effect.Effect<(ctx: Ctx, next: (keys: never) => Promise<unknown>) => Promise<unknown>, never, Needs<R>> {
  return Effect.map(servicesFor<R>(), (services) => (ctx, next) => {
    // Bound, since a fiber can resume in the async context of whatever woke it.
    const proceed = AsyncResource.bind((keys: object | undefined) => next(keys as never));
    return run(() => body(ctx, (keys) => Effect.tryPromise({ try: () => proceed(keys), catch: (error) => error })), {
      services,
      ctx,
    });
  });
}
