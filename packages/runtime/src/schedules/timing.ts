import { UsageError } from "@scallion/kernel";
import { Cron } from "croner";

export type Timing = { readonly cron: string; readonly timezone: string } | { readonly every: number };

/**
 * The first tick after `now`, so that any that were missed since `last` come to one. `every` keeps to the beat of
 * `last`. Undefined if there will be no more.
 */
export function nextTick(timing: Timing, now: number, last = now): number | undefined {
  if ("every" in timing) return last + timing.every * (Math.floor((now - last) / timing.every) + 1);
  try {
    return new Cron(timing.cron, { timezone: timing.timezone }).nextRun(new Date(now))?.getTime();
  } catch (error) {
    throw new UsageError(`Cannot use the cron "${timing.cron}" in "${timing.timezone}": ${(error as Error).message}`);
  }
}
