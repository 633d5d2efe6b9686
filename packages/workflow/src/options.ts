import type { Duration } from "@scallion/kernel";
import {
  batchHandlerOptions,
  count,
  type EngineOptions,
  engineOptions,
  type GlobalLimits,
  globalLimits,
  type HandlerOptions,
  type KeyLimits,
  limitedHandlerOptions,
  manyOptions,
  oneOptions,
  type PlacementOptions,
  retention,
  type SendOptions,
  sendOptions,
  storable,
  type WorkOptions,
  workOptions,
} from "@scallion/runtime";
import { type Embedded, type ServerOrStore, serverOrStore, storeOption } from "@scallion/runtime/embedded";
import type { Sql, TransactionSql } from "postgres";
import { z } from "zod";
import type { WorkflowStore } from "./store.ts";
import { type Trigger, triggers } from "./triggers.ts";
import { type Window, windows } from "./window.ts";

/** A transaction from postgres.js, as `sql.begin` gives it. */
export type Transaction = TransactionSql<never> | TransactionSql;

/** For a write that can join a transaction of yours. */
export interface InTransaction {
  /** The write happens if and when this commits. It is never retried, and never migrates the schema. */
  tx?: Transaction;
}

/** The slots and limits of one named queue. */
export interface NamedQueueOptions extends GlobalLimits {
  /** Runs of this queue that one worker runs at once, in place of the worker's own setting. */
  concurrency?: number;
}

/** For `createWorkflows()`. */
export type WorkflowsOptions<Context, Metadata, List> = EngineOptions<Context, Metadata, List> &
  ServerOrStore<PostgresOptions, "postgres" | "directPostgres", EmbeddedWorkflows> &
  OwnOptions;

/** What `pglite()` gives. */
export type EmbeddedWorkflows = Embedded<"workflows", SchemaSettings, WorkflowStore>;

export interface SchemaSettings {
  readonly schema: string;
  readonly migrate: boolean;
}

export interface PostgresOptions {
  /** A `postgres://` URL, or your own postgres.js client, which Scallion never closes. */
  postgres: string | Sql;
  /** If `postgres` goes through a transaction pooler, a URL that does not: for notifications, and to notice a crash quickly. */
  directPostgres?: string;
}

interface OwnOptions {
  /** The schema that holds Scallion's tables and functions, and nothing else. Default "scallion". */
  schema?: string;
  /** False if you apply `migrationSql()` yourself. First use then only checks the schema. Default true. */
  migrate?: boolean;
  /** By the name that contracts give as their `queue`. */
  queues?: Record<string, NamedQueueOptions>;
  /** How long events, and runs that completed, were cancelled or expired, are kept. For ever by default. */
  retention?: Duration;
  /** How long runs that failed are kept. For ever by default. */
  deadLetterRetention?: Duration;
}

/** For `handle()` and `handleBatch()`. */
export interface WorkflowOptions<List, Input, Events> extends HandlerOptions<List>, GlobalLimits, KeyLimits {
  /** Each such event starts a run, with its payload as the input. */
  on?: Trigger<Input, Events> | readonly Trigger<Input, Events>[];
  /** Runs start and resume only at these times of day. */
  window?: Window | readonly Window[];
}

/** For `work()` and `drain()`. */
export interface WorkflowsWorkOptions extends WorkOptions {
  /** The named queues to work on. By default, all that have a handler here. */
  queues?: readonly string[];
}

/** For `ctx.invokeManyAndWait()`. */
export interface InvokeManyOptions<Metadata = unknown> extends SendOptions<Metadata>, PlacementOptions {}

/** For `ctx.invoke()` and `ctx.invokeAndWait()`. */
export interface InvokeOptions<Metadata = unknown> extends InvokeManyOptions<Metadata> {
  /** While a run has this id, a second start stores nothing and its `duplicate` is true. */
  id?: string;
}

/** For `startMany()`. */
export interface StartManyOptions<Metadata = unknown> extends InvokeManyOptions<Metadata>, InTransaction {}
/** For `start()` and `signalWithStart()`. */
export interface StartOptions<Metadata = unknown> extends InvokeOptions<Metadata>, InTransaction {}

/** For `emit()` and `run.signal()`. */
export interface EmitOptions<Metadata = unknown> extends SendOptions<Metadata>, InTransaction {
  /** While one with this name and id is stored, another stores nothing and its `duplicate` is true. */
  id?: string;
}

const isUrl = (value: unknown) => typeof value === "string" && /^postgres(ql)?:\/\//.test(value);
/** The driver would take the start of such a password for the host, look it up, and name it in its error. */
const isWhole = (value: unknown) => typeof value !== "string" || !/^\w+:\/\/[^/?]*(\/[^?]*|[^?]*\?[^=]*)@/.test(value);
const ESCAPE = 'expected "/" and "?" in the password to be written as %2F and %3F';
const isClient = (value: unknown) => typeof value === "function" && "identifier" in value && "options" in value;

export const schemaName = storable
  .refine((name) => Buffer.byteLength(name) <= 63, "expected at most 63 bytes, since Postgres would cut it short")
  .default("scallion");

export const workflowsOptions = engineOptions
  .extend({
    postgres: z
      .custom<string | Sql>(
        (value) => isUrl(value) || isClient(value),
        "expected a postgres:// URL or a postgres.js 4 client",
      )
      .refine(isWhole, ESCAPE)
      .optional(),
    directPostgres: z.custom<string>(isUrl, "expected a postgres:// URL").refine(isWhole, ESCAPE).optional(),
    store: storeOption<EmbeddedWorkflows>("workflows", "pglite()"),
    schema: schemaName,
    migrate: z.boolean().default(true),
    queues: z.record(storable, globalLimits.extend({ concurrency: count.optional() })).default({}),
    retention: retention.optional(),
    deadLetterRetention: retention.optional(),
  })
  .superRefine(serverOrStore("postgres"))
  .refine(({ store, directPostgres }) => !(store && directPostgres), "directPostgres cannot be combined with store");

const tx = z
  .custom<Transaction>(
    (value) => typeof value === "function" && "savepoint" in value,
    "expected the transaction that sql.begin() gives",
  )
  .optional();

export const inTransaction = z.strictObject({ tx });
export const startManyOptions = manyOptions.extend({ tx });
export const startOptions = oneOptions.extend({ tx });
export const eventOptions = sendOptions.extend({ id: z.string().optional() });
export const emitOptions = eventOptions.extend({ tx });
export const workflowOptions = limitedHandlerOptions.extend({ on: triggers, window: windows });
export const workflowBatchOptions = batchHandlerOptions.extend({ on: triggers, window: windows });
export const workflowsWorkOptions = workOptions.extend({ queues: z.array(z.string()).min(1).optional() });

export type WorkflowsSettings = z.output<typeof workflowsOptions>;
