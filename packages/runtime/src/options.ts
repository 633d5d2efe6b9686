import { type Duration, type Logger, type Schema, UsageError } from "@scallion/kernel";
import { describeIssues } from "@scallion/kernel/engine";
import { z } from "zod";
import { toMilliseconds } from "./duration.ts";
import type { Codec } from "./values/codec.ts";

/** Sizes past which a send or a result is refused. */
export interface Limits {
  /** Bytes in an encoded input or result. Default 8 MiB. */
  payload: number;
  /** Levels of nesting in a value. Default 256. */
  nesting: number;
  /** Bytes in the encoded headers and metadata. Default 64 KiB. */
  headers: number;
  /** Bytes in a name or an id. Default 512. */
  name: number;
  /** Steps and waits in one workflow run. Default 100,000. */
  steps: number;
}

export interface EngineOptions<Context, Metadata, List> {
  /** Keys for every ctx, made once. */
  context?: Context;
  /** The schema that the `metadata` of every send is checked against. */
  metadata?: Schema<Metadata, unknown>;
  /** The same as calling `.use` with each. */
  middleware?: List;
  /** Any pino-like logger. By default, lines go to the console. */
  logger?: Logger;
  /** Replaces the way that inputs, results and headers are stored. */
  codec?: Codec;
  limits?: Partial<Limits>;
  /** How long a call to the server may take, resends included. Default "10s". */
  deadline?: Duration;
}

/** The delay before a retry, or a function that gives it for the attempt that failed. */
export type Backoff = Duration | ((attempt: number, error: unknown) => Duration);

/** How often, and for how long, a handler or a step is tried. */
export interface RetryOptions {
  /** The total, the first included. Default 4. */
  attempts?: number;
  /** A constant delay, or a function of the attempt that failed. By default it doubles from 1 s up to 15 min. */
  backoff?: Backoff;
  /** No limit by default. */
  timeout?: Duration;
}

/** What a handler takes on every engine. */
export interface HandlerOptions<List> extends RetryOptions {
  /** Runs inside the engine's middleware, for this handler alone. */
  middleware?: List;
}

/** What a send takes on every engine. */
export interface SendOptions<Metadata = unknown> {
  headers?: Record<string, unknown>;
  /** Inherited from the handler that sends, unless it is given. */
  metadata?: Metadata;
}

/** What `work()` and `drain()` take. */
export interface WorkOptions {
  /** Handlers that run at once. Default 10; on a broker, 1 for each subscription. */
  concurrency?: number;
  /** Items to hold beyond those that are running. By default, as many as finished in the last 20 ms. */
  prefetch?: number;
  /** "heartbeat" judges this worker by its heartbeat alone, so its work comes back 60 s after it dies, not 5. */
  liveness?: "connection" | "heartbeat";
}

const DURATION = 'expected milliseconds or a duration such as "250ms", "5s", "1h" or "30d"';
/** Node fires a longer timer at once. */
const LONGEST_TIMER = 24 * 86_400_000;

export const duration = z
  .custom<Duration>((value) => toMilliseconds(value) !== undefined, DURATION)
  .transform((value) => toMilliseconds(value) as number);
export const positiveDuration = duration.refine((ms) => ms > 0, "expected more than 0");
/** A duration that this process times itself. */
export const timerDuration = duration.refine((ms) => ms <= LONGEST_TIMER, "expected at most 24 days");
export const positiveTimer = timerDuration.refine((ms) => ms > 0, "expected more than 0");
export const retention = duration.refine(
  (ms) => ms >= 1000,
  "expected at least 1 s, or results vanish before they are read",
);
export const moment = z.date().min(0).max(Date.UTC(9999, 0));
/** One, several or none. */
export const listOf = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((given) => [given].flat(), z.array(item)).default([]);
export const count = z.int().min(1);
/** What could be a name, an id or a key. */
export const storable = z
  .string()
  .min(1)
  .refine((text) => !text.includes("\0") && text.isWellFormed(), "expected no NUL or lone surrogate");

export const callback = <Fn>(): z.ZodType<Fn, Fn> =>
  z.custom<Fn>((value) => typeof value === "function", "expected a function");

export function withMethods<T>(what: string, ...methods: string[]): z.ZodType<T, T> {
  const fits = (value: unknown) => methods.every((method) => typeof Object(value)[method] === "function");
  return z.custom<T>(fits, `expected ${what}`);
}

export const isRecord = (value: unknown): boolean =>
  typeof value === "object" && value !== null && !(Symbol.iterator in value);
/** Unlike `z.record`, it gives back the very object. */
export const record = z.custom<Record<string, unknown>>(isRecord, "expected an object of keys and values");
export const schema = z.custom<Schema>(
  (value) => "~standard" in Object(value),
  "expected a Standard Schema, such as zod's",
);
const middleware = z.array(z.unknown()).default([]);

export const engineOptions = z.strictObject({
  context: record.optional(),
  metadata: schema.optional(),
  middleware,
  logger: withMethods<Logger>("a logger with debug, info, warn and error", "debug", "info", "warn", "error").optional(),
  codec: withMethods<Codec>("a codec with encode and decode", "encode", "decode").optional(),
  limits: z
    .strictObject({
      payload: count.default(8 * 1024 * 1024),
      nesting: count.max(2000).default(256),
      headers: count.default(64 * 1024),
      // Two must fit in one entry of a Postgres index.
      name: count.max(1024).default(512),
      steps: count.default(100_000),
    })
    .prefault({}),
  deadline: positiveTimer.default(10_000),
});

export const retryOptions = z.strictObject({
  attempts: count.default(4),
  backoff: z
    .custom<Backoff>(
      (value) => typeof value === "function" || toMilliseconds(value) !== undefined,
      `${DURATION}, or a function`,
    )
    .optional(),
  timeout: positiveTimer.optional(),
});

export const handlerOptions = retryOptions.extend({ middleware });
export const sendOptions = z.strictObject({ headers: record.optional(), metadata: z.unknown().optional() });

export const workOptions = z.strictObject({
  concurrency: count.optional(),
  prefetch: z.int().min(0).optional(),
  liveness: z.enum(["connection", "heartbeat"]).default("connection"),
});

export type EngineSettings = z.output<typeof engineOptions>;
export type RetryPolicy = z.output<typeof retryOptions>;
export type HandlerSettings = z.output<typeof handlerOptions>;
export type WorkSettings = z.output<typeof workOptions>;

/** Checks the options of the call that `where` names, and fills in their defaults. */
export function parseOptions<Shape extends z.ZodType>(shape: Shape, options: unknown, where: string): z.output<Shape> {
  const parsed = shape.safeParse(options === undefined ? {} : options);
  if (parsed.success) return parsed.data;
  const { issues } = parsed.error;
  const misspelt =
    shape instanceof z.ZodObject && issues.some(({ code, path }) => code === "unrecognized_keys" && path.length === 0);
  const known = misspelt ? `. The options are ${Object.keys(shape.shape).join(", ")}` : "";
  throw new UsageError(`Invalid options for ${where}: ${describeIssues(issues)}${known}`);
}

/** Refuses a name or an id that a store could not give back as it went in. */
export function checkName(what: string, name: unknown, limit = Number.POSITIVE_INFINITY): asserts name is string {
  if (typeof name !== "string" || name === "") throw new UsageError(`${what} must be a non-empty string`);
  if (name.includes("\0") || !name.isWellFormed())
    throw new UsageError(`${what} must not hold NUL or a lone surrogate`);
  if (exceeds(name, limit)) throw new UsageError(`${what} is over the limit of ${limit} bytes (limits.name)`);
}

/** Refuses anything but what `definer` returns, such as a bare name or another engine's contract. */
export function checkContract(contract: unknown, kind: string, definer: string): void {
  const given: { kind?: unknown; name?: unknown } = Object(contract);
  if (given.kind === kind) return;
  const found =
    typeof given.kind === "string" ? `the ${given.kind} "${given.name}"` : `a value of type ${typeof contract}`;
  throw new UsageError(`Expected a contract from ${definer}(), and got ${found}`);
}

export function exceeds(text: string, bytes: number): boolean {
  return text.length * 3 > bytes && Buffer.byteLength(text) > bytes;
}

export function isEmpty(object: object): boolean {
  for (const _ in object) return false;
  return true;
}

/** Checks the items of a bulk call that mixes contracts or options. `keys` name an item's contract and its value. */
export function mixedItems<Shape extends z.ZodType>(
  items: readonly unknown[],
  keys: readonly [contract: string, value: string],
  shape: Shape,
  where: string,
): Array<[contract: unknown, value: unknown, options: z.output<Shape> | undefined]> {
  return Array.from(items, (item, place) => {
    const { [keys[0]]: contract, [keys[1]]: value, options, ...unknown } = Object(item) as Record<string, unknown>;
    for (const key in unknown) throw new UsageError(`Item ${place} of ${where} has the unknown key "${key}"`);
    return [
      contract,
      value,
      options === undefined ? undefined : parseOptions(shape, options, `item ${place} of ${where}`),
    ];
  });
}
