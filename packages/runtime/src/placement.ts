// When a job or a run is due, where it stands among the others, and what makes it the same as another.
import { createHash } from "node:crypto";
import { type Duration, UsageError } from "@scallion/kernel";
import { z } from "zod";
import { checkName, duration, moment, positiveDuration } from "./options.ts";

/** Sends count together if they have the same name and `by`, which is their `key` unless it is given. */
export type Period = Duration | { period: Duration; by?: string };

/** When a job or a run is due, whose it is, and what makes it a duplicate. */
export interface PlacementOptions {
  /** How long it waits before it is due. */
  delay?: Duration;
  /** When it is due, by the server's clock. */
  runAt?: Date;
  /** It ends as expired if it is still waiting this long after it was sent. */
  expiresIn?: Duration;
  /** From -1000 to 1000. Higher runs first. Default 0. */
  priority?: number;
  /** Whose work it is, such as a tenant's. Keys take turns, and a handler can limit each. */
  key?: string;
  /** Until it ends, a send with the same name and input, or the same name and this text, is a duplicate of it. */
  unique?: boolean | string;
  /** It is due once no other has been sent for this long. The last send's input wins. */
  debounce?: Period;
  /** For this long, later sends are duplicates of it. */
  throttle?: Period;
}

const period = z.preprocess(
  (value) => (typeof value === "object" ? value : { period: value }),
  z.strictObject({ period: positiveDuration, by: z.string().min(1).optional() }),
);

export const placementOptions = z.strictObject({
  delay: duration.optional(),
  runAt: moment.optional(),
  expiresIn: positiveDuration.optional(),
  priority: z.int().min(-1000).max(1000).optional(),
  key: z.string().optional(),
  unique: z.union([z.boolean(), z.string().min(1)]).optional(),
  debounce: period.optional(),
  throttle: period.optional(),
});

export type PlacementSettings = z.output<typeof placementOptions>;

/** As a store takes it. Times are in milliseconds. */
export interface Placement {
  readonly delay?: number | undefined;
  readonly runAt?: number | undefined;
  readonly expiresIn?: number | undefined;
  readonly priority?: number | undefined;
  readonly key?: string | undefined;
  readonly dedupe?: "unique" | "debounce" | "throttle" | undefined;
  /** A hash that is the same for the sends that `dedupe` takes for one. */
  readonly identity?: string | undefined;
  readonly period?: number | undefined;
  /** A second send with this token stores nothing, and is a duplicate of what the first came to. */
  readonly token?: string | undefined;
  /** Its result is pinned for this holder. */
  readonly holder?: string | undefined;
}

const CLASHES = [
  ["delay", "runAt", "debounce"],
  ["unique", "debounce", "throttle"],
] as const;

/** `encode` gives the text that an input would be stored as. */
export function placementOf(
  { name, input }: { readonly name: string; readonly input: unknown },
  settings: PlacementSettings,
  keyLimit: number,
  encode: (input: unknown) => string,
): Placement {
  for (const clash of CLASHES) {
    const given = clash.filter((option) => settings[option] !== undefined && settings[option] !== false);
    if (given.length > 1)
      throw new UsageError(`Invalid options for "${name}": ${given.join(" and ")} cannot be combined`);
  }
  const { runAt, expiresIn, priority, key, unique, debounce, throttle } = settings;
  const delay = debounce?.period ?? settings.delay;
  if (key !== undefined) checkName("A key", key, keyLimit);
  if (expiresIn !== undefined && expiresIn <= (delay ?? 0)) {
    throw new UsageError(`Invalid options for "${name}": with this expiresIn it would expire before it is due`);
  }

  const dedupe = unique ? "unique" : debounce ? "debounce" : throttle && "throttle";
  const window = debounce ?? throttle;
  const by = unique === true ? [encode(inKeyOrder(input))] : unique || (window?.by ?? key);
  const identity =
    dedupe &&
    createHash("sha256")
      .update(JSON.stringify([dedupe, name, by]))
      .digest("base64url");
  return {
    delay,
    runAt: runAt?.getTime(),
    expiresIn,
    priority: priority || undefined,
    key,
    dedupe,
    identity,
    period: window?.period,
  };
}

/** `{ a, b }` and `{ b, a }` are the same input. */
function inKeyOrder(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inKeyOrder);
  if (typeof value !== "object" || value === null || Object.getPrototypeOf(value) !== Object.prototype) return value;
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, child]) => [key, inKeyOrder(child)]));
}
