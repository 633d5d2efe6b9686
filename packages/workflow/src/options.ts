import type { Duration } from "@scallion/kernel";
import { duration, type EngineOptions, engineOptions, record, type SendOptions, sendOptions } from "@scallion/runtime";
import type { Sql } from "postgres";
import { z } from "zod";
import { isScalar, type Scalar } from "./tags.ts";

export interface WorkflowsOptions<Context, Metadata, List> extends EngineOptions<Context, Metadata, List> {
  /** A `postgres://` URL, or your own postgres.js client, which Scallion never closes. */
  postgres: string | Sql;
  /** The schema that holds Scallion's tables and functions, and nothing else. Default "scallion". */
  schema?: string;
}

export interface StartManyOptions<Metadata = unknown> extends SendOptions<Metadata> {
  /** How long the run waits before it is due. */
  delay?: Duration;
}

export interface StartOptions<Metadata = unknown> extends StartManyOptions<Metadata> {
  /** While a run has this id, a second start stores nothing and its `duplicate` is true. */
  id?: string;
}

export interface WaitOptions<Payload> {
  /** Top-level fields of the payload, as it was emitted, that must be equal to these. */
  match?: unknown extends Payload ? Record<string, Scalar> : { [Key in keyof Payload]?: Payload[Key] & Scalar };
  /** After this long, the wait throws `WaitTimeoutError`. No limit by default. */
  timeout?: Duration;
  /** "wait" ignores events from before this call. By default, any since the run was created counts. */
  since?: "start" | "wait";
}

const isUrl = (value: unknown) => typeof value === "string" && /^postgres(ql)?:\/\//.test(value);
const isClient = (value: unknown) => typeof value === "function" && "identifier" in value && "options" in value;

export const workflowsOptions = engineOptions.extend({
  postgres: z.custom<string | Sql>(
    (value) => isUrl(value) || isClient(value),
    "expected a postgres:// URL or a postgres.js 4 client",
  ),
  schema: z
    .string()
    .refine((name) => Buffer.byteLength(name) <= 63, "expected at most 63 bytes, since Postgres would cut it short")
    .default("scallion"),
});

/** What stays in `send.options`, where hooks can change it. */
export const runOptions = z.strictObject({ delay: duration.optional() });
export const startManyOptions = sendOptions.extend(runOptions.shape);
export const startOptions = startManyOptions.extend({ id: z.string().optional() });

export const waitOptions = z.strictObject({
  // An undefined value would drop out of the match, and the wait would take another order's event.
  match: record
    .refine((match) => Object.values(match).every(isScalar), "expected only strings, numbers, booleans and null")
    .optional(),
  timeout: duration.optional(),
  since: z.enum(["start", "wait"]).default("start"),
});

export type WorkflowsSettings = z.output<typeof workflowsOptions>;
export type RunSettings = z.output<typeof runOptions>;
