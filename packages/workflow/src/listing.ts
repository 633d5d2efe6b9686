import {
  count,
  decodeCursor,
  encodeCursor,
  listOf,
  moment,
  type Page,
  parseOptions,
  STATUSES,
  type Status,
  storable,
} from "@scallion/runtime";
import { z } from "zod";
import type { StoredRun, WorkflowStore } from "./store.ts";
import { fieldTags, match, type Scalar } from "./tags.ts";

/** Which runs `list()` gives. A run must match every field that is present. */
export interface ListOptions {
  /** The workflow's name. */
  name?: string;
  status?: Status | readonly Status[];
  key?: string;
  /** The id of the run that started them. */
  parent?: string;
  /** Top-level fields of the metadata that must be equal to these. */
  metadata?: Record<string, Scalar>;
  /** Started at or after this. */
  since?: Date;
  /** Started before this. */
  until?: Date;
  /** Default 100, at most 1,000. */
  limit?: number;
  /** From the page before, with the same filter. */
  cursor?: string | undefined;
}

// A field that is present must have a value: `{ key: undefined }` is far more often a slip than a wish for all.
const listOptions = z.strictObject({
  name: storable.exactOptional(),
  status: listOf(z.enum(STATUSES)),
  key: storable.exactOptional(),
  parent: storable.exactOptional(),
  metadata: match.exactOptional(),
  since: moment.optional(),
  until: moment.optional(),
  limit: count.max(1000).default(100),
  cursor: z.string().optional(),
});
const bookmark = z.tuple([z.int(), storable]);

export async function listRuns(store: WorkflowStore, options: unknown): Promise<Page<StoredRun>> {
  const { status, metadata, since, until, cursor, ...query } = parseOptions(listOptions, options, "list()");
  const tags = fieldTags(metadata);
  const items = await store.list({
    ...query,
    statuses: status.length > 0 ? status : undefined,
    tags: tags.length > 0 ? tags : undefined,
    since: since?.getTime(),
    until: until?.getTime(),
    after: cursor === undefined ? undefined : decodeCursor(bookmark, cursor),
  });
  const last = items[query.limit - 1];
  return { items, cursor: last && encodeCursor([last.position, last.id]) };
}
