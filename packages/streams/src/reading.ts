// Reading a stream's messages without consuming them.
import { setTimeout as sleep } from "node:timers/promises";
import { type Headers, NotFoundError } from "@scallion/kernel";
import {
  count,
  decodeCursor,
  encodeCursor,
  orNothing,
  type Page,
  parseOptions,
  type Serializer,
  toDate,
} from "@scallion/runtime";
import { z } from "zod";
import type { EntryCodec, RawMessage } from "./contract.ts";
import { bodyOf, envelopeOf, keyOf, Raw } from "./entry.ts";
import { compareEntries, entryId, messageId, type Position, position, splitId } from "./ids.ts";
import type { Delivery } from "./standings.ts";
import type { BrokerStore, Fields } from "./store.ts";

/** Where `browse()` starts, which way it goes, and how far. */
export interface BrowseOptions {
  /** Default "oldest", or with `newestFirst` "newest". */
  from?: Position;
  newestFirst?: boolean;
  /** Default 100, at most 1,000. */
  limit?: number;
  /** From the page before, with the same options. */
  cursor?: string | undefined;
}

/** A message as it is stored, decoded and not validated. */
export interface MessageInfo {
  readonly id: string;
  readonly publishedAt: Date;
  readonly key: string | undefined;
  /** As it was published. Undefined if it cannot be decoded. */
  readonly body: unknown;
  readonly headers: Headers;
  readonly metadata: unknown;
  readonly raw: RawMessage;
}

/** What `broker.message()` gives. */
export interface TrackedMessage extends MessageInfo {
  /** What each group has done with it. */
  readonly deliveries: readonly Delivery[];
}

/** What `tail()` takes. */
export interface TailOptions {
  /** How many of the messages that are there already come first. Default 10, at most 1,000. */
  last?: number;
  /** False to end after those. */
  follow?: boolean;
  signal?: AbortSignal;
}

/** How one stream's entries are read. */
export interface Reader {
  readonly name: string;
  readonly codec: EntryCodec | undefined;
  readonly serializer: Serializer;
}

const browseOptions = z.strictObject({
  from: position.optional(),
  newestFirst: z.boolean().default(false),
  limit: count.max(1000).default(100),
  cursor: z.string().optional(),
});
/** The last entry that was given from each partition. */
const bookmark = z.array(entryId.nullable());

const tailOptions = z.strictObject({
  last: z.int().min(0).max(1000).default(10),
  follow: z.boolean().default(true),
  signal: z.instanceof(AbortSignal).optional(),
});
const TAIL_POLL = 100;

type Marks = z.output<typeof bookmark>;

function openMessage(id: string, fields: Fields, { name, codec, serializer }: Reader): MessageInfo {
  const { headers = {}, metadata } = orNothing(() => envelopeOf(fields, codec, serializer)) ?? {};
  const body = orNothing(() => bodyOf(id, fields, codec, serializer, name));
  const publishedAt = new Date(Number.parseInt(id, 10));
  return { id, publishedAt, key: keyOf(fields), body, headers, metadata, raw: new Raw(id, fields) };
}

/** Reads on from `marks`, or from `start` in a partition that has none, and moves the marks past what it gives. */
async function readOn(
  store: BrokerStore,
  reader: Reader,
  marks: Marks,
  { start, limit, newestFirst }: { start: string; limit: number; newestFirst: boolean },
): Promise<{ items: MessageInfo[]; isLast: boolean; firsts: Marks }> {
  const starts = (index: number) => (marks[index] ? `(${marks[index]}` : start);
  const stretches = await store.browse(reader.name, starts, limit, newestFirst);
  if (!stretches) throw new NotFoundError(`There is no stream "${reader.name}"`);

  const merged = stretches
    .flatMap(({ partition, entries, exhausted }, index) =>
      entries.map(([entry, fields], place) => ({
        entry,
        fields,
        partition,
        index,
        isEdge: !exhausted && place === entries.length - 1,
      })),
    )
    .sort((a, b) => compareEntries(a.entry, b.entry) * (newestFirst ? -1 : 1));
  // Past the last that was read of a partition with more, the order is not known yet.
  const page = merged.slice(0, Math.min(limit, merged.findIndex(({ isEdge }) => isEdge) + 1 || limit));
  for (const { entry, index } of page) marks[index] = entry;
  return {
    items: page.map(({ entry, fields, partition }) => openMessage(messageId(entry, partition), fields, reader)),
    isLast: page.length === merged.length && stretches.every(({ exhausted }) => exhausted),
    firsts: stretches.map(({ entries }) => entries[0]?.[0] ?? null),
  };
}

export async function browse(store: BrokerStore, reader: Reader, options: unknown): Promise<Page<MessageInfo>> {
  const {
    newestFirst,
    from = newestFirst ? "newest" : "oldest",
    limit,
    cursor,
  } = parseOptions(browseOptions, options, "browse()");
  const marks = cursor === undefined ? [] : decodeCursor(bookmark, cursor);
  const start =
    from === "oldest" ? "-" : from === "newest" ? "+" : String(typeof from === "string" ? from : from.getTime());
  const { items, isLast } = await readOn(store, reader, marks, { start, limit, newestFirst });
  return { items, cursor: isLast ? undefined : encodeCursor(marks) };
}

export async function* tail(store: BrokerStore, reader: Reader, options: unknown): AsyncIterable<MessageInfo> {
  const { last, follow, signal } = parseOptions(tailOptions, options, "tail()");
  const latest = await readOn(store, reader, [], { start: "+", limit: Math.max(1, last), newestFirst: true });
  yield* latest.items.slice(0, last).reverse();
  while (follow && !signal?.aborted) {
    const { items, isLast } = await readOn(store, reader, latest.firsts, {
      start: "-",
      limit: 1000,
      newestFirst: false,
    });
    yield* items;
    if (isLast) await sleep(TAIL_POLL);
  }
}

export async function track(store: BrokerStore, reader: Reader, id: string): Promise<TrackedMessage> {
  const missing = new NotFoundError(`The stream "${reader.name}" has no message "${id}"`);
  const { entry, partition } = splitId(id);
  if (!entryId.safeParse(entry).success || messageId(entry, partition) !== id) throw missing;
  const [stretches, stored] = await Promise.all([
    // The others start past their end.
    store.browse(reader.name, (index) => (index === (partition ?? 0) ? entry : "+"), 1, false),
    store.standings.deliveries(reader.name, id),
  ]);
  const [found, own] = stretches?.find((stretch) => stretch.partition === partition)?.entries[0] ?? [];
  const fields = found === entry ? own : stored.find(({ copy }) => copy)?.copy;
  if (!fields) throw missing;
  const deliveries = stored.map(({ group, status, failures, dueAt, worker, error, holders, behind }): Delivery => {
    const failure = error === undefined ? undefined : reader.serializer.decodeError(error);
    return { group, status, failures, dueAt: toDate(dueAt), worker, error: failure, holders, behind };
  });
  return { ...openMessage(id, fields, reader), deliveries };
}
