import type { Duration } from "@scallion/kernel";
import { type RedisOptions, redisEngineOptions } from "@scallion/redis";
import {
  batchOptions,
  count,
  duration,
  type EngineOptions,
  type GlobalLimits,
  type HandlerOptions,
  type KeyLimits,
  limitedHandlerOptions,
  listOf,
  moment,
  positiveDuration,
  type SendOptions,
  sendOptions,
} from "@scallion/runtime";
import { type Embedded, type ServerOrStore, serverOrStore, storeOption } from "@scallion/runtime/embedded";
import { z } from "zod";
import type { Stream } from "./contract.ts";
import { type Position, position } from "./ids.ts";
import type { BrokerStore } from "./store.ts";

/** What `createBroker()` takes: `redis` or an embedded `store`, and the rest as needed. */
export type BrokerOptions<Context, Metadata, List> = EngineOptions<Context, Metadata, List> &
  ServerOrStore<RedisOptions, "redis", EmbeddedBroker> &
  OwnOptions;

/** What `memoryStreams()` gives. */
export type EmbeddedBroker = Embedded<"broker", { readonly prefix: string }, BrokerStore>;

interface OwnOptions {
  /** Entries this old that every group has acknowledged are trimmed. Default "7d". */
  retention?: Duration;
  /** How long the `id` of a publish is remembered. Default "24h". */
  dedupeWindow?: Duration;
}

/** What `publishMany()` takes, for all its messages. */
export interface PublishManyOptions<Metadata = unknown> extends SendOptions<Metadata> {
  /** Messages with one key are in one partition, and a subscription can order or limit them. */
  key?: string;
  /** How long it waits before it is added to the stream. */
  delay?: Duration;
  /** When it is added to the stream, by the server's clock. */
  runAt?: Date;
  /** Trims the stream, or each partition, to this many entries, whether or not every group has handled the rest. */
  maxlen?: number;
  /** Lets Redis keep somewhat more than `maxlen`, which is much cheaper. Default true. */
  approximate?: boolean;
}

/** What `publish()` takes. */
export interface PublishOptions<Metadata = unknown> extends PublishManyOptions<Metadata> {
  /** Within the broker's `dedupeWindow`, another publish with this id and key adds nothing, and its `duplicate` is true. */
  id?: string;
}

/** One message of a bulk call that mixes streams or options. */
export interface MessageSpec<S, Metadata = unknown> {
  stream: S;
  body: S extends Stream<infer Body, unknown> ? Body : never;
  options?: PublishOptions<Metadata>;
}

/**
 * When a message is acknowledged. "always" gives up on one that fails, and "before" also on one whose worker dies.
 * With "manual", a handler that returns without `ctx.ack()` has failed.
 */
export type AckPolicy = "success" | "always" | "before" | "manual";

type Audience =
  | {
      /** Each group gets every message, and shares them out among its workers. */
      group: string;
      broadcast?: false;
    }
  | {
      /** Each worker gets every message that comes while it runs, in a group of its own that goes with it. */
      broadcast: true;
      group?: never;
    };

/** What `subscribe()` takes: a `group` or `broadcast: true`, and the rest as needed. */
export type SubscribeOptions<Published, List> = Audience &
  HandlerOptions<List> &
  GlobalLimits &
  KeyLimits & {
    /** Where a group starts if it is new. Default "oldest", and for a broadcast "newest". */
    from?: Position;
    /** Handlers that one worker runs at once for this subscription, in place of the worker's own setting. */
    concurrency?: number;
    /** Default "success". */
    ack?: AckPolicy;
    /** Where a result that is not null or undefined is published, once, before the ack, with the message's key. */
    publishTo?: Stream<Published, unknown> | readonly Stream<Published, unknown>[];
  };

const DAY = 86_400_000;

export const brokerOptions = redisEngineOptions
  .extend({
    retention: positiveDuration.default(7 * DAY),
    dedupeWindow: positiveDuration.default(DAY),
    redis: redisEngineOptions.shape.redis.optional(),
    store: storeOption<EmbeddedBroker>("broker", "memoryStreams()"),
  })
  .superRefine(serverOrStore("redis"));

/** What stays in `send.options`, where hooks can change it. */
export const messageOptions = z
  .strictObject({ key: z.string().optional(), delay: duration.optional(), runAt: moment.optional() })
  .refine(({ delay, runAt }) => delay === undefined || runAt === undefined, "delay and runAt cannot be combined");
export const trimOptions = z.object({ maxlen: count.optional(), approximate: z.boolean().optional() });
export const publishManyOptions = sendOptions.extend({ ...trimOptions.shape, ...messageOptions.shape });
export const publishOptions = publishManyOptions.extend({ id: z.string().optional() });

export const subscribeOptions = limitedHandlerOptions.extend({
  group: z.string().optional(),
  broadcast: z.boolean().default(false),
  from: position.optional(),
  concurrency: count.optional(),
  ack: z.enum(["success", "always", "before", "manual"]).default("success"),
  publishTo: listOf(
    z.custom<Stream>((value) => Object(value).kind === "stream", "expected a contract from defineStream()"),
  ),
});
export const subscribeBatchOptions = subscribeOptions.extend({
  ...batchOptions.shape,
  ack: z.enum(["success", "always", "before"]).default("success"),
});

export type BrokerSettings = z.output<typeof brokerOptions>;
export type PublishSettings = z.output<typeof publishOptions>;
export type SubscribeSettings = z.output<typeof subscribeOptions>;
