const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
/** A hundred years: far past any real use, and still exact when it is added to a clock in Lua or SQL. */
const LONGEST = 36_500 * 86_400_000;

/** Whole milliseconds, rounded up, or undefined if `duration` is not one. */
export function toMilliseconds(duration: unknown): number | undefined {
  const [, amount, unit = ""] =
    typeof duration === "string" ? (/^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/.exec(duration) ?? []) : [];
  // Rounding to microseconds first keeps "1.1s" from becoming 1101.
  const ms =
    typeof duration === "number" ? duration : Math.round(Number(amount) * (UNITS[unit] ?? Number.NaN) * 1000) / 1000;
  return ms >= 0 && ms <= LONGEST ? Math.ceil(ms) : undefined;
}
