import { UsageError } from "@scallion/kernel";
import type { QueueOptions, Task, TaskCtx } from "@scallion/queue";
import { type EngineOptions, engineOptions, record } from "@scallion/runtime";
import type { BrokerOptions, MessageCtx } from "@scallion/streams";
import type { WorkflowsOptions } from "@scallion/workflow";
import { z } from "zod";
import type { RunCtx } from "./crossings.ts";

/** The ctx of middleware that serves every engine. `kind` tells which it is. */
export type AppCtx<Metadata = unknown> =
  TaskCtx<unknown, Metadata> | RunCtx<unknown, Metadata> | MessageCtx<unknown, Metadata>;

type OnRedis = Pick<BrokerOptions<never, never, never>, "redis" | "prefix">;
type OnPostgres = Pick<WorkflowsOptions<never, never, never>, "postgres" | "schema">;
type Own<Options> = Omit<Options, keyof (EngineOptions<never, never, never> & OnRedis & OnPostgres) | "store">;

/** Embedded stores: `memoryQueue()` and `memoryStreams()` in place of `redis`, and `pglite()` in place of `postgres`. */
export interface AppStore {
  queue?: QueueOptions<never, never, never, Task>["store"];
  broker?: BrokerOptions<never, never, never>["store"];
  workflows?: WorkflowsOptions<never, never, never>["store"];
}

/** What `createApp` takes: the servers, and what all engines share. */
export interface AppOptions<Context, Metadata, List>
  extends EngineOptions<Context, Metadata, List>,
    Partial<OnRedis & OnPostgres> {
  /** How many of the latest sends from handlers `inspect` can follow, at most. 0 keeps none. Default 100,000. */
  lineage?: number;
  store?: AppStore;
  /** The options that only `createQueue` has. */
  queue?: Own<QueueOptions<never, never, never, Task>>;
  /** The options that only `createWorkflows` has. */
  workflows?: Own<WorkflowsOptions<never, never, never>>;
  /** The options that only `createBroker` has. */
  broker?: Own<BrokerOptions<never, never, never>>;
}

const SERVER_OF = {
  queue: "redis",
  broker: "redis",
  workflows: "postgres",
  prefix: "redis",
  schema: "postgres",
} as const;
const SHARED = new Set([...Object.keys(engineOptions.shape), "redis", "prefix", "postgres", "schema", "store"]);

const own = record
  .superRefine((options, check) => {
    for (const key of Object.keys(options).filter((key) => SHARED.has(key)))
      check.addIssue({
        code: "custom",
        path: [key],
        message: "the engines share this option, so it goes one level up",
      });
  })
  .optional();
/** The engine that takes it checks it. */
export const passedOn = z.unknown().optional();

export const appOptions = engineOptions
  .extend({ redis: passedOn, prefix: passedOn, postgres: passedOn, schema: passedOn })
  .extend({ lineage: z.int().min(0).default(100_000) })
  .extend({ store: z.strictObject({ queue: passedOn, broker: passedOn, workflows: passedOn }).optional() })
  .extend({ queue: own, workflows: own, broker: own })
  .superRefine((options, check) => {
    const { redis, postgres, store = {} } = options;
    const isEmbedded = Object.values(store).some(Boolean);
    if (redis === undefined && postgres === undefined && !isEmbedded)
      check.addIssue({ code: "custom", message: "expected redis, postgres or both, or an embedded store" });
    // A test swaps the servers for stores, and may leave the rest as it is.
    const stored: Record<string, unknown> = { ...store, prefix: isEmbedded, schema: isEmbedded };
    for (const [key, server] of Object.entries(SERVER_OF)) {
      if (Reflect.get(options, key) !== undefined && options[server] === undefined && !stored[key])
        check.addIssue({ code: "custom", path: [key], message: `it needs the option ${server}` });
    }
  });

export type AppSettings = z.output<typeof appOptions>;

/** An engine checks the options that are passed on to it, but its error must name the call that the user made. */
export function onBehalfOf<T>(caller: string, passOn: () => T): T {
  try {
    return passOn();
  } catch (error) {
    const [opening] = (error instanceof UsageError && /^Invalid options for .*?\):/.exec(error.message)) || [];
    if (opening === undefined) throw error;
    throw new UsageError(`Invalid options for ${caller}:${(error as Error).message.slice(opening.length)}`);
  }
}
