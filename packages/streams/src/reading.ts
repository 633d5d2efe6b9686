// Reading what a broker has stored, without consuming it: entries, and dead letters.
import { type Headers, NotFoundError } from "@scallion/kernel";
import {
  count,
  type DeadRecord,
  decodeCursor,
  encodeCursor,
  orNothing,
  type Page,
  parseOptions,
  type Serializer,
  type Shelf,
} from "@scallion/runtime";
import { z } from "zod";
import type { EntryCodec, RawMessage } from "./contract.ts";
import { bodyOf, envelopeOf, keyOf, Raw, toFields } from "./entry.ts";
import { compareEntries, entryId, messageId, type Position, position } from "./ids.ts";
import type { BrokerStore, Letters, StoredLetter } from "./store.ts";

export interface BrowseOptions {
  /** Default "oldest", or with `newestFirst` "newest". */
  from?: Position;
  newestFirst?: boolean;
  /** Default 100, at most 1,000. */
  limit?: number;
  /** From the page before, with the same options. */
  cursor?: string | undefined;
}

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

export async function browse(
  store: BrokerStore,
  { name, codec, serializer }: Reader,
  options: unknown,
): Promise<Page<MessageInfo>> {
  const {
    newestFirst,
    from = newestFirst ? "newest" : "oldest",
    limit,
    cursor,
  } = parseOptions(browseOptions, options, "browse()");
  const marks = cursor === undefined ? [] : decodeCursor(bookmark, cursor);
  const start =
    from === "oldest" ? "-" : from === "newest" ? "+" : String(typeof from === "string" ? from : from.getTime());
  const stretches = await store.browse(
    name,
    (index) => (marks[index] ? `(${marks[index]}` : start),
    limit,
    newestFirst,
  );
  if (!stretches) throw new NotFoundError(`There is no stream "${name}"`);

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
  const items = page.map(({ entry, fields, partition, index }): MessageInfo => {
    marks[index] = entry;
    const id = messageId(entry, partition);
    const { headers = {}, metadata } = orNothing(() => envelopeOf(fields, codec, serializer)) ?? {};
    const body = orNothing(() => bodyOf(id, fields, codec, serializer, name));
    return {
      id,
      publishedAt: new Date(Number.parseInt(entry, 10)),
      key: keyOf(fields),
      body,
      headers,
      metadata,
      raw: new Raw(id, fields),
    };
  });
  const isLast = page.length === merged.length && stretches.every(({ exhausted }) => exhausted);
  return { items, cursor: isLast ? undefined : encodeCursor(marks) };
}

export function shelfOf(letters: Letters, { name, codec, serializer }: Reader): Shelf {
  const toRecord = ({ fields, ...letter }: StoredLetter): DeadRecord => ({
    ...letter,
    name,
    key: keyOf(fields),
    bytes: new Raw(letter.id, fields).bytes,
    input: () => bodyOf(letter.id, fields, codec, serializer, name),
    open: () => envelopeOf(fields, codec, serializer),
  });
  return {
    group: letters.group,
    async *read(ids) {
      for await (const page of letters.read(ids)) yield page.map(toRecord);
    },
    async replay(ids, body) {
      if (body === undefined) return letters.clear(ids, true);
      for await (const [{ fields } = { fields: [] }] of letters.read(ids)) {
        const { headers = {}, metadata } = orNothing(() => envelopeOf(fields, codec, serializer)) ?? {};
        const contents = { body, input: serializer.decode(body, "the input"), key: keyOf(fields), headers, metadata };
        return letters.clear(ids, true, toFields(contents, codec, serializer, name));
      }
      return 0;
    },
    delete: (ids) => letters.clear(ids, false),
  };
}
