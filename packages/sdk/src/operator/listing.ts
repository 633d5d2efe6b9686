import type { JobStatus } from "@scallion/queue";
import { fieldOf, hasFields, orNothing, type Page, type Stats, toStats } from "@scallion/runtime";
import type { Broker } from "@scallion/streams";
import { type Item, itemOfMessage, itemOfWork, search } from "./items.ts";
import type { QuerySettings } from "./options.ts";
import type { Sources, WorkSource } from "./sources.ts";
import { PATIENCE, pagesOf, pageThrough, type Walk } from "./walks.ts";

/** How the work that matches a query is spread over names, keys or the values of a field of the metadata. */
export interface Breakdown {
  /** The largest first. `value` is undefined for the work that has none. */
  readonly rows: ReadonlyArray<{ readonly value: string | undefined; readonly total: number; readonly counts: Stats }>;
  /** False if there is more work than one call counts. */
  readonly complete: boolean;
}

/** What a breakdown counts by. */
export type Dimension = "name" | "key" | { metadata: string };

type Fields = Record<string, string | number | boolean | null>;

/** What a breakdown looks at in each place. */
const SAMPLE = 5000;

const mapPage = <From, To>({ items, cursor }: Page<From>, change: (item: From) => To): Page<To> => ({
  items: items.map(change),
  cursor,
});

const matches = (item: Item, { name, key, metadata, status }: QuerySettings): boolean =>
  (name ?? item.name) === item.name &&
  (key ?? item.key) === item.key &&
  (status.length === 0 || status.some((one) => one === item.status)) &&
  hasFields(item.metadata, metadata);

/** Postgres finds metadata by exact value, so text that also reads as a number or a boolean is looked up both ways. */
function readingsOf(fields: Record<string, string> = {}): Fields[] {
  return Object.entries(fields).reduce<Fields[]>(
    (readings, [field, text]) => {
      const parsed = orNothing(() => JSON.parse(text));
      const values =
        parsed !== undefined && String(parsed) === text && parsed !== Object(parsed) ? [text, parsed] : [text];
      return readings.flatMap((reading) => values.map((value) => ({ ...reading, [field]: value })));
    },
    [{}],
  );
}

export function walksOfWork(home: WorkSource, query: QuerySettings): Walk<Item>[] {
  const { name, key, metadata } = query;
  const wanted = { ...(name && { name }), ...(key && { key }) };
  const toItems = (page: Page<Parameters<typeof itemOfWork>[1]>) => mapPage(page, (info) => itemOfWork(home, info));
  if (home.kind === "workflow") {
    return readingsOf(metadata).map((reading, number) => ({
      label: `1 ${home.source}\0${number}`,
      page: (cursor, limit) =>
        home.engine.list({ ...wanted, status: query.status, metadata: reading, cursor, limit }).then(toItems),
    }));
  }
  const status = query.status.filter((one): one is JobStatus => one !== "suspended" && one !== "undoing");
  if (status.length === 0 && query.status.length > 0) return [];
  return [
    {
      label: `2 ${home.source}`,
      page: (cursor, limit) =>
        home.engine
          .list({ ...wanted, ...(metadata && { metadata }), status, cursor, limit, within: PATIENCE })
          .then(toItems),
    },
  ];
}

function walkOfStream(broker: Broker, stream: string, query: QuerySettings): Walk<Item> {
  return {
    label: `3 ${stream}`,
    page: async (cursor, limit) =>
      mapPage(await broker.browse(stream, { newestFirst: true, cursor, limit }), (each) => itemOfMessage(stream, each)),
    keep: (query.key ?? query.metadata) === undefined ? undefined : (item) => matches(item, query),
  };
}

async function walksOf(sources: Sources, query: QuerySettings): Promise<Walk<Item>[]> {
  const broker = query.status.length === 0 ? sources.broker(query) : undefined;
  const [work, streams] = await Promise.all([sources.work(query), broker ? sources.streams(query) : []]);
  return [
    ...work.flatMap((home) => walksOfWork(home, query)),
    ...streams
      .filter((stream) => (query.name ?? stream) === stream)
      .map((stream) => walkOfStream(broker as Broker, stream, query)),
  ];
}

export async function list(
  sources: Sources,
  query: QuerySettings & { limit: number; cursor?: string | undefined },
): Promise<Page<Item>> {
  if (query.id === undefined) return pageThrough(await walksOf(sources, query), query);
  const { found, errors } = await search(sources, query.id, query);
  if (errors[0] && found.length === 0) throw errors[0];
  return { items: found.map(({ item }) => item).filter((item) => matches(item, query)), cursor: undefined };
}

export async function breakdown(sources: Sources, by: Dimension, query: QuerySettings): Promise<Breakdown> {
  const rows = new Map<string | undefined, { value: string | undefined; total: number; counts: Stats }>();
  const end = performance.now() + 2 * PATIENCE;
  let complete = true;
  const count = async (walk: Walk<Item>) => {
    let looked = 0;
    for await (const { kept, seen, last } of pagesOf(walk)) {
      for (const item of kept) {
        const value = typeof by === "string" ? item[by] : fieldOf(item.metadata, by.metadata);
        const row = rows.get(value) ?? { value, total: 0, counts: toStats({}) };
        rows.set(value, row);
        row.total++;
        if (item.status) row.counts[item.status]++;
      }
      looked += seen;
      if (last || (looked < SAMPLE && performance.now() < end)) continue;
      complete = false;
      return;
    }
  };
  await Promise.all((await walksOf(sources, query)).map(count));
  return { rows: [...rows.values()].sort((a, b) => b.total - a.total), complete };
}
