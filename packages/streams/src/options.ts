import type { RedisOptions } from "@scallion/redis";
import {
  count,
  type EngineOptions,
  type HandlerOptions,
  handlerOptions,
  type SendOptions,
  sendOptions,
} from "@scallion/runtime";
import { z } from "zod";
import type { Stream } from "./contract.ts";

export interface BrokerOptions<Context, Metadata, List> extends EngineOptions<Context, Metadata, List>, RedisOptions {}

export interface PublishOptions<Metadata = unknown> extends SendOptions<Metadata> {
  /** Trims the stream to this many entries, whether or not every group has handled the rest. */
  maxlen?: number;
  /** Lets Redis keep somewhat more than `maxlen`, which is much cheaper. Default true. */
  approximate?: boolean;
}

export interface SubscribeOptions<Published, List> extends HandlerOptions<List> {
  /** Each group gets every message, and shares them out among its workers. */
  group: string;
  /** Handlers that one worker runs at once for this subscription, in place of the worker's own setting. */
  concurrency?: number;
  /** Where a result that is not null or undefined is published, once, before the ack. */
  publishTo?: Stream<Published, unknown>;
}

export const trimOptions = z.object({ maxlen: count.optional(), approximate: z.boolean().default(true) });
export const publishOptions = sendOptions.extend(trimOptions.shape);

export const subscribeOptions = handlerOptions.extend({
  group: z.string(),
  concurrency: count.optional(),
  publishTo: z
    .custom<Stream>((value) => Object(value).kind === "stream", "expected a contract from defineStream()")
    .optional(),
});

export type PublishSettings = z.output<typeof publishOptions>;
