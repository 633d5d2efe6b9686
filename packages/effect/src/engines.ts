import type { Duration } from "@scallion/kernel";
import { type Context, Effect, Layer, type Scope } from "effect";

interface Closable {
  close(): Promise<unknown>;
}

/** An engine or an app as a Layer. It is closed, gracefully, with the Layer's Scope. */
export function layer<Id, Engine extends Closable, E = never, R = never>(
  key: Context.Key<Id, Engine>,
  make: (() => NoInfer<Engine>) | Effect.Effect<NoInfer<Engine>, E, R>,
): Layer.Layer<Id, E, Exclude<R, Scope.Scope>> {
  const made: Effect.Effect<Engine, E, R> = Effect.isEffect(make) ? make : Effect.sync(make);
  return Layer.effect(
    key,
    Effect.acquireRelease(made, (engine) => Effect.promise(() => engine.close())),
  );
}

interface Stoppable {
  stop(options?: { timeout?: Duration }): Promise<unknown>;
}

/** A worker that runs until the Scope closes, and then lets its work finish. */
export function work<Options, Worker extends Stoppable>(
  engine: { work(options?: Options): Promise<Worker> },
  options?: NoInfer<Options>,
): Effect.Effect<Worker, never, Scope.Scope> {
  return Effect.acquireRelease(
    Effect.promise(() => engine.work(options)),
    (worker) => Effect.promise(() => worker.stop()),
  );
}
