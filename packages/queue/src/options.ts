import type { Duration } from "@scallion/kernel";
import { type RedisOptions, redisEngineOptions } from "@scallion/redis";
import { duration, type EngineOptions, type SendOptions, sendOptions } from "@scallion/runtime";
import { z } from "zod";

export interface QueueOptions<Context, Metadata, List> extends EngineOptions<Context, Metadata, List>, RedisOptions {
  /** Default "default". */
  name?: string;
  /** How long the record of a completed or cancelled job stays, with its result. Default "5m". */
  retention?: Duration;
}

export interface EnqueueManyOptions<Metadata = unknown> extends SendOptions<Metadata> {
  /** How long the job waits before it is due. */
  delay?: Duration;
}

export interface EnqueueOptions<Metadata = unknown> extends EnqueueManyOptions<Metadata> {
  /** While a job has this id, a second send stores nothing and its `duplicate` is true. */
  id?: string;
}

export const queueOptions = redisEngineOptions.extend({
  name: z.string().default("default"),
  retention: duration
    .refine((ms) => ms >= 1000, "expected at least 1 s, or results vanish before they are read")
    .default(300_000),
});

/** What stays in `send.options`, where hooks can change it. */
export const jobOptions = z.strictObject({ delay: duration.optional() });
export const enqueueManyOptions = sendOptions.extend(jobOptions.shape);
export const enqueueOptions = enqueueManyOptions.extend({ id: z.string().optional() });

export type QueueSettings = z.output<typeof queueOptions>;
export type JobSettings = z.output<typeof jobOptions>;
