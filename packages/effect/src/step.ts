import type { Duration } from "@scallion/kernel";
import { Effect } from "effect";
import { Attempt } from "./attempt.ts";
import { call, type ErrorSchema } from "./failures.ts";
import { type Needs, run, servicesFor } from "./run.ts";

/** One attempt at a step or an undo, as `@scallion/workflow` gives it. */
export interface Step {
  readonly name: string;
  readonly attempt: number;
  readonly idempotencyKey: string;
  readonly signal: AbortSignal;
}

/** Those of `ctx.step`, with an Effect for the undo. */
export interface StepOptions<A, E, UndoR> {
  readonly attempts?: number;
  readonly backoff?: Duration | ((attempt: number, error: unknown) => Duration);
  readonly timeout?: Duration;
  /** Once its attempts are spent, a failure that fits this schema is the step's own, live and on replay. Any other is a defect. */
  readonly error?: ErrorSchema<E>;
  readonly undo?: (result: A, step: Step) => Effect.Effect<unknown, unknown, UndoR>;
}

interface Stepping {
  step?<A>(name: string, body: (step: Step) => Promise<A>, options: object): Promise<A>;
}

/** A workflow's step. An abort interrupts it, unless it has an undo: that needs its result. */
export function step<A, R, E = never, UndoR = never>(
  name: string,
  body: Effect.Effect<A, unknown, R> | ((step: Step) => Effect.Effect<A, unknown, R>),
  { error, undo, ...policy }: StepOptions<A, E, UndoR> = {},
): Effect.Effect<A, E, Needs<R | UndoR> | Attempt> {
  return Effect.gen(function* () {
    const [ctx, services] = [yield* Attempt, yield* servicesFor<R | UndoR>()];
    const { step } = ctx as Stepping;
    if (!step) return yield* Effect.die(new TypeError(`The step "${name}" is not inside a workflow`));
    const attempt = (own: Step) =>
      run(() => (Effect.isEffect(body) ? body : body(own)), {
        services,
        ctx,
        error,
        ...(!undo && { signal: own.signal }),
      });
    const undoing = undo && {
      undo: (result: A, own: Step) => run(() => undo(result, own), { services, ctx, signal: own.signal }),
    };
    return yield* call(() => step(name, attempt, { ...policy, ...undoing }), { error });
  });
}
