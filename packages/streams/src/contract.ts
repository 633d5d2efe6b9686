import type { Duration, Schema } from "@scallion/kernel";
import { checkName, count, parseOptions, positiveDuration, schema, storable, withMethods } from "@scallion/runtime";
import { z } from "zod";

/** A stream entry as it is stored. */
export interface RawMessage {
  readonly id: string;
  /** The fields whose values are UTF-8 text. */
  readonly fields: Record<string, string>;
  /** All the fields, exactly. */
  readonly bytes: Record<string, Buffer>;
}

/** For a stream whose entries are laid out by someone else. A throw from `decode` dead-letters the entry. */
export interface EntryCodec<Body = unknown> {
  encode(body: Body): Record<string, string | Uint8Array>;
  decode(entry: RawMessage): unknown;
}

/** What `defineStream()` takes. */
export interface StreamOptions<Sent, Received> {
  body?: Schema<Sent, Received>;
  /** Spreads the stream over so many Redis streams, and so over a Cluster, by `key`. It cannot be changed later. */
  partitions?: number;
  /** An existing Redis stream to use, in place of one under the broker's prefix. Scallion then trims it only if `retention` says so. */
  redisKey?: string;
  codec?: EntryCodec<NoInfer<Sent>>;
  /** In place of the broker's. */
  retention?: Duration;
}

/** A stream's name and type. It holds no handler code, so a producer can import it alone. */
export interface Stream<Sent = unknown, Received = Sent> {
  readonly kind: "stream";
  readonly name: string;
  readonly body?: Schema<Sent, Received> | undefined;
  readonly partitions?: number | undefined;
  readonly redisKey?: string | undefined;
  readonly codec?: EntryCodec | undefined;
  readonly retention?: number | undefined;
}

const streamOptions = z
  .strictObject({
    body: schema.optional(),
    partitions: count.max(256).optional(),
    // Its other keys must be in its Cluster slot, so what Redis hashes of it has to fit between braces.
    redisKey: storable
      .regex(/^[^{]*\{[^}]+\}|^[^}]*$/, "expected a key with a hash tag, or with no closing brace")
      .optional(),
    codec: withMethods<EntryCodec>("a codec with encode and decode", "encode", "decode").optional(),
    retention: positiveDuration.optional(),
  })
  .refine(
    ({ partitions = 1, redisKey }) => partitions === 1 || redisKey === undefined,
    "a stream with a redisKey has one partition",
  );

/** Publishers use the schema's input type and subscribers its output type. The schema is optional. */
export function defineStream<Sent = unknown, Received = Sent>(
  name: string,
  options?: StreamOptions<Sent, Received>,
): Stream<Sent, Received> {
  checkName("A stream's name", name);
  return { kind: "stream", name, ...parseOptions(streamOptions, options, `defineStream("${name}")`) } as Stream<
    Sent,
    Received
  >;
}
