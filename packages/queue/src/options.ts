import type { Duration } from "@scallion/kernel";
import { type RedisOptions, redisEngineOptions } from "@scallion/redis";
import {
  type EngineOptions,
  type GlobalLimits,
  globalLimits,
  type HandlerOptions,
  type KeyLimits,
  type PlacementOptions,
  retention,
  type SendOptions,
} from "@scallion/runtime";
import { type Embedded, type ServerOrStore, serverOrStore, storeOption } from "@scallion/runtime/embedded";
import { z } from "zod";
import type { Task } from "./contract.ts";
import type { QueueStore } from "./store.ts";

/** `globalConcurrency` and `rate` here are for all the queue's tasks together. */
export type QueueOptions<Context, Metadata, List, Tasks> = EngineOptions<Context, Metadata, List> &
  ServerOrStore<RedisOptions, "redis", EmbeddedQueue> &
  OwnOptions<Tasks>;

/** What `memoryQueue()` gives. */
export type EmbeddedQueue = Embedded<"queue", StoreSettings, QueueStore>;

export interface StoreSettings {
  readonly prefix: string;
  readonly name: string;
  readonly retention: number;
  readonly deadLetterRetention?: number | undefined;
}

interface OwnOptions<Tasks> extends GlobalLimits {
  /** Default "default". */
  name?: string;
  /** How long the record of a completed, cancelled or expired job stays, with its result. Default "5m". */
  retention?: Duration;
  /** How long jobs that failed are kept. For ever by default. */
  deadLetterRetention?: Duration;
  /** The contracts that type and check `send`. */
  tasks?: readonly Tasks[];
}

/** What `handle()` takes. */
export interface TaskOptions<List> extends HandlerOptions<List>, GlobalLimits, KeyLimits {}

/** What `enqueueMany()` takes, for all its jobs. */
export interface EnqueueManyOptions<Metadata = unknown> extends SendOptions<Metadata>, PlacementOptions {}

/** What `enqueue()` and `send()` take. */
export interface EnqueueOptions<Metadata = unknown> extends EnqueueManyOptions<Metadata> {
  /** While a job has this id, a second send stores nothing and its `duplicate` is true. */
  id?: string;
}

/** One job of a bulk call that mixes tasks or options. */
export interface JobSpec<T, Metadata = unknown> {
  task: T;
  input: T extends Task<infer Input, unknown, unknown, unknown> ? Input : never;
  options?: EnqueueOptions<Metadata>;
}

export const queueOptions = redisEngineOptions
  .extend({
    ...globalLimits.shape,
    redis: redisEngineOptions.shape.redis.optional(),
    store: storeOption<EmbeddedQueue>("queue", "memoryQueue()"),
    name: z.string().default("default"),
    retention: retention.default(300_000),
    deadLetterRetention: retention.optional(),
    tasks: z
      .array(z.custom<Task>((task) => Object(task).kind === "task", "expected a contract from defineTask()"))
      .optional(),
  })
  .superRefine(serverOrStore("redis"));

export type QueueSettings = z.output<typeof queueOptions>;
