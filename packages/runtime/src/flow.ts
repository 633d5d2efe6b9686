// The limits that hold across all workers. Each worker sends its own with every claim, so they change by deploy.
import { type Duration, UsageError } from "@scallion/kernel";
import { z } from "zod";
import { count, positiveDuration } from "./options.ts";

/** At most `limit` starts in any stretch of `per`. */
export interface Rate {
  limit: number;
  per: Duration;
}

/** Limits on a handler, or on a whole queue, that hold across processes. */
export interface GlobalLimits {
  /** The most that run at once, on all workers together. */
  globalConcurrency?: number;
  /** How fast they may start, on all workers together. */
  rate?: Rate;
}

/** For the work of one handler that shares a `key`. Work with no key is under none of these. */
export interface KeyLimits {
  /** The most that run at once for a key, on all workers together. */
  perKey?: number;
  ratePerKey?: Rate;
  /** One at a time for a key, first in, first out. One that is waiting for a retry holds up those behind it. */
  ordered?: boolean;
}

// A store keeps the time of each start in the window.
const rate = z.strictObject({ limit: count.max(1_000_000), per: positiveDuration });

export const globalLimits = z.strictObject({ globalConcurrency: count.optional(), rate: rate.optional() });
export const keyLimits = z.strictObject({
  perKey: count.optional(),
  ratePerKey: rate.optional(),
  ordered: z.boolean().optional(),
});

export type GlobalRule = z.output<typeof globalLimits>;
/** With `ordered`, `perKey` is 1. */
export type Rule = GlobalRule & z.output<typeof keyLimits>;
/** The names that a worker handles, each with its limits. */
export type Rules = Readonly<Record<string, Rule>>;

export function ruleOf({ globalConcurrency, rate, perKey, ratePerKey, ordered }: Rule): Rule {
  if (ordered && (perKey ?? 1) > 1)
    throw new UsageError("ordered runs one at a time for a key, so perKey cannot be more than 1");
  return { globalConcurrency, rate, perKey: ordered ? 1 : perKey, ratePerKey, ordered: ordered || undefined };
}
