import type { Ctx } from "@scallion/kernel";
import { Context, Effect, type Tracer } from "effect";

/** The ctx of the attempt that an Effect runs in. */
export class Attempt extends Context.Service<Attempt, Ctx>()("@scallion/effect/Attempt") {}

/** Why the attempt was aborted, if it was: for `Effect.onInterrupt` to tell a timeout from a cancel or a shutdown. */
export const abortReason: Effect.Effect<unknown, never, Attempt> = Attempt.use((ctx) =>
  Effect.sync(() => ctx.signal.reason),
);

/** Gives the span that Effect's own should be children of. `@scallion/effect/otel` sets it. */
export const ActiveSpan: Context.Reference<() => Tracer.AnySpan | undefined> = Context.Reference(
  "@scallion/effect/ActiveSpan",
  {
    defaultValue: (): (() => Tracer.AnySpan | undefined) => () => undefined,
  },
);
