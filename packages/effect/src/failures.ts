// Stores keep an error's name, message, code and cause. A typed failure travels as the cause of such an error.
import { ScallionError } from "@scallion/kernel";
import { Cause, Effect, Schema } from "effect";

/** The schema of a typed failure, by which it is stored and read back. */
export type ErrorSchema<E> = Schema.Codec<E, unknown>;

/** The code of an error that carries a typed failure. */
const FAILURE = "EFFECT_FAILURE";

/** The error to throw for a cause. Scallion's own errors, such as `PermanentError` and `Retry`, keep their meaning. */
export function toError(cause: Cause.Cause<unknown>, schema: ErrorSchema<unknown> | undefined): unknown {
  if (Cause.hasInterruptsOnly(cause)) return new Error("The Effect interrupted itself");
  const value = Cause.squash(cause);
  if (!schema || !cause.reasons.some(Cause.isFailReason) || value instanceof ScallionError || !Schema.is(schema)(value))
    return value;
  const { _tag, message, stack } = Object(value) as Partial<Error> & { _tag?: string };
  const error = new Error(message || _tag || "The Effect failed", {
    cause: Schema.encodeUnknownSync(Schema.toCodecJson(schema))(value),
  });
  return Object.assign(error, { name: _tag ?? error.name, code: FAILURE, stack: stack ?? error.stack });
}

/** Fails with the typed failure that an error carries. Anything else is a defect. */
function fromError<E>(error: unknown, schema: ErrorSchema<E> | undefined): Effect.Effect<never, E> {
  if (!schema || !(error instanceof Error) || (error as { code?: unknown }).code !== FAILURE) return Effect.die(error);
  return Schema.decodeUnknownEffect(Schema.toCodecJson(schema))(error.cause).pipe(
    Effect.orDie,
    Effect.flatMap(Effect.fail),
  );
}

/** Runs a call whose rejection may carry a typed failure, such as `() => job.result()`. */
export function call<A, E = never>(
  run: () => PromiseLike<A>,
  options?: { readonly error?: ErrorSchema<E> | undefined },
): Effect.Effect<A, E> {
  return Effect.tryPromise({ try: run, catch: (error) => error }).pipe(
    Effect.catch((error) => fromError(error, options?.error)),
  );
}
