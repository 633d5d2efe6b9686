import { type Logger, PermanentError, Retry } from "@scallion/kernel";
import { toMilliseconds } from "./duration.ts";
import type { RetryPolicy } from "./options.ts";

const FIRST_DELAY = 1000;
const LONGEST_DELAY = 15 * 60_000;
const JITTER = 0.25;

/** Milliseconds until the next attempt, or undefined if the one that failed was the last. */
export function retryDelay(policy: RetryPolicy, attempt: number, error: unknown, logger: Logger): number | undefined {
  if (attempt >= policy.attempts || error instanceof PermanentError) return undefined;
  try {
    const { backoff } = policy;
    const asked = error instanceof Retry ? error.delay : undefined;
    const chosen = asked ?? (typeof backoff === "function" ? backoff(attempt, error) : backoff);
    if (chosen === undefined) return exponential(attempt);
    const delay = toMilliseconds(chosen);
    if (delay === undefined) throw new TypeError(`${String(chosen)} is not a duration`);
    return delay;
  } catch (err) {
    // A slip in choosing the delay must not cost the work its retries.
    logger.error({ err }, "The retry delay could not be worked out, so the default backoff applies");
    return exponential(attempt);
  }
}

function exponential(attempt: number): number {
  return Math.min(LONGEST_DELAY, Math.round(FIRST_DELAY * 2 ** (attempt - 1) * (1 + Math.random() * JITTER)));
}
