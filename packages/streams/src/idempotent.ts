import { type Duration, PermanentError, type Plugin, UsageError } from "@scallion/kernel";
import { isThenable } from "@scallion/kernel/engine";
import { keyPrefix } from "@scallion/redis";
import { callback, parseOptions, positiveDuration } from "@scallion/runtime";
import { z } from "zod";
import { EXECUTION, type MessageCtx, type MessageExecution } from "./execution.ts";
import { isKey } from "./foresight.ts";

/** What `idempotent()` takes. */
export interface IdempotentOptions<C> {
  /** What makes two messages the same, such as an order's id. `ctx.input` is validated. It may be called twice. */
  key: (ctx: C) => string | Promise<string>;
  /** How long a key stays done. Default "7d". */
  ttl?: Duration;
  /** Starts the Redis key. Default "scallion:done:", or the same under the broker's own `prefix`. */
  prefix?: string;
}

const idempotentOptions = z.strictObject({
  key: callback<(ctx: unknown) => unknown>(),
  ttl: positiveDuration.default(7 * 86_400_000),
  prefix: keyPrefix.optional(),
});

/**
 * Handles one message for each key and group. The key is marked done by the ack itself, so only after the whole
 * chain and `publishTo` have succeeded. A copy whose key is in flight is deferred, never acknowledged.
 */
export function idempotent<C extends MessageCtx = MessageCtx>(options: IdempotentOptions<C>): Plugin<C> {
  const idempotency = parseOptions(idempotentOptions, options, "idempotent()");
  return {
    name: "idempotent",
    required: true,
    attach(engine) {
      if (engine.kind !== "message") throw new UsageError("idempotent() works only on a broker");
    },
    async aroundAttempt(ctx, next) {
      await ctx.parse();
      const given = idempotency.key(ctx);
      const key = isThenable(given) ? await given : given;
      if (!isKey(key)) {
        throw new PermanentError("The key function of idempotent() must give a non-empty, well-formed string");
      }
      const reserving = (ctx as C & { [EXECUTION]: MessageExecution })[EXECUTION].reserve(idempotency, key);
      if (reserving) await reserving;
      return next();
    },
  };
}
