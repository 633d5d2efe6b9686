import { engineOptions } from "@scallion/runtime";
import { z } from "zod";

import { type Client, isRedisUrl } from "./client.ts";

export interface RedisOptions {
  /** A `redis://`, `rediss://`, `redis+cluster://` or `redis+sentinel://` URL, or your own ioredis client, which Scallion never closes. */
  redis: string | Client;
  /** Starts every key and channel. Default "scallion". */
  prefix?: string;
}

const isClient = (value: unknown) => typeof (value as Client | undefined)?.defineCommand === "function";

/** A prefix must leave the hash tag to Scallion. */
export const keyPrefix = z.string().regex(/^[^{}]+$/, "expected text without braces");

export const redisEngineOptions = engineOptions.extend({
  redis: z
    .custom<string | Client>(
      (value) => isRedisUrl(value) || isClient(value),
      "expected a redis:// URL or an ioredis client",
    )
    .refine(
      (redis) => typeof redis === "string" || !redis.options.keyPrefix,
      "the client has a keyPrefix: use the prefix option instead",
    ),
  prefix: keyPrefix.default("scallion"),
});
