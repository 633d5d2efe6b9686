// Paging through jobs, and purging them. A store walks through one status at a time, a bounded step at a time.
import type { Duration } from "@scallion/kernel";
import {
  count,
  decodeCursor,
  duration,
  encodeCursor,
  hasFields,
  listOf,
  type Page,
  type PurgeProgress,
  parseOptions,
  purgeProgress,
  type Serializer,
  storable,
} from "@scallion/runtime";
import { z } from "zod";
import { type JobInfo, openJob } from "./job.ts";
import type { Position, QueueStore } from "./store.ts";

const WAITING = ["queued", "scheduled"] as const;
const ENDED = ["failed", "completed", "cancelled", "expired"] as const;
const STATUSES = ["running", ...WAITING, ...ENDED] as const;

/** The statuses that a job can have. */
export type JobStatus = (typeof STATUSES)[number];

/** Picks the jobs that match every field that is given. */
export interface JobFilter<Status = JobStatus> {
  status?: Status | readonly Status[];
  /** The task's name. */
  name?: string;
  key?: string;
}

/** Which jobs `list()` gives, and how many at a time. */
export interface ListOptions extends JobFilter {
  /** Top-level fields of the metadata, compared as text. There is no index for them. */
  metadata?: Record<string, string>;
  /** Default 100, at most 1,000. */
  limit?: number;
  /** From the page before, with the same filter. */
  cursor?: string | undefined;
  /** Ends the page after about this long, even if it is empty, for a filter that few of many jobs match. */
  within?: Duration;
}

/** The status must be given, and cannot be "running". */
export type PurgeOptions = JobFilter<Exclude<JobStatus, "running">> & PurgeProgress & { status: unknown };

// A field that is present must have a value: `{ key: undefined }` is far more often a slip than a wish for all.
const filter = z.strictObject({ name: storable.exactOptional(), key: storable.exactOptional() });
const listOptions = filter.extend({
  status: listOf(z.enum(STATUSES)),
  metadata: z.record(z.string(), z.string()).default({}),
  limit: count.max(1000).default(100),
  cursor: z.string().optional(),
  within: duration.optional(),
});
const purgeOptions = filter.extend(purgeProgress.shape).extend({
  status: listOf(z.enum([...WAITING, ...ENDED])).refine(
    (statuses) => statuses.length > 0,
    "expected the statuses to purge",
  ),
});

const bookmark = z.tuple([
  z.enum(STATUSES),
  z.union([
    z.strictObject({ position: z.int() }),
    z.strictObject({
      id: storable,
      score: z
        .string()
        .regex(/^-?\d+$/)
        .optional(),
      line: z.string().optional(),
    }),
    z.strictObject({ line: z.string().optional() }),
  ]),
]);

/** Text that the default codec stores as it is, whether it is a string or a number. */
const VERBATIM = /^(?!(0|NaN|-?Infinity)$)[\w .:@-]+$/;

export async function listJobs(
  store: QueueStore,
  { serializer, hasCodec }: { serializer: Serializer; hasCodec: boolean },
  options: unknown,
): Promise<Page<JobInfo>> {
  const {
    status: wanted,
    metadata,
    limit,
    cursor,
    within = Infinity,
    ...rest
  } = parseOptions(listOptions, options, "list()");
  const query = { ...rest, hint: Object.values(metadata).find((text) => !hasCodec && VERBATIM.test(text)) };
  const [first, start] = cursor === undefined ? [STATUSES[0], {}] : decodeCursor(bookmark, cursor);
  const items: JobInfo[] = [];
  const end = performance.now() + within;
  for (const status of STATUSES.slice(STATUSES.indexOf(first)).filter(
    (each) => wanted.length === 0 || wanted.includes(each),
  )) {
    for (let at: Position | undefined = status === first ? start : {}; at; ) {
      if (items.length === limit) return { items, cursor: encodeCursor([status, at]) };
      const page = await store.list({ ...query, status }, at, limit - items.length);
      items.push(
        ...page.jobs.map((job) => openJob(job, serializer)).filter((job) => hasFields(job.metadata, metadata)),
      );
      at = page.cursor;
      if (at && performance.now() >= end) return { items, cursor: encodeCursor([status, at]) };
    }
  }
  return { items, cursor: undefined };
}

export async function purgeJobs(store: QueueStore, options: unknown): Promise<number> {
  const { status: wanted, onProgress, ...query } = parseOptions(purgeOptions, options, "purge()");
  let removed = 0;
  // Scheduled jobs first, or one that came due between the two walks would be missed.
  for (const status of STATUSES.toReversed().filter((each) => wanted.some((one) => one === each))) {
    for (let at: Position | undefined = {}; at; ) {
      const step = await store.purge({ ...query, status }, at);
      removed += step.removed;
      onProgress?.(removed);
      at = step.cursor;
    }
  }
  return removed;
}
