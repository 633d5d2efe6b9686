// Pausing and purging runs.
import {
  listOf,
  type PurgeProgress,
  parseOptions,
  purgeProgress,
  STATUSES,
  type Status,
  storable,
} from "@scallion/runtime";
import { z } from "zod";
import type { WorkflowStore } from "./store.ts";

/** One workflow, one key, or with neither the whole schema. */
export type PauseOptions = { name?: string; key?: never } | { key?: string; name?: never };

export interface Pause {
  readonly kind: "all" | "name" | "key";
  readonly value: string;
}

type Idle = Exclude<Status, "running" | "undoing">;

/** Which runs `purge()` deletes. A run must match every field that is present. */
export interface PurgeOptions extends PurgeProgress {
  status: Idle | readonly Idle[];
  /** The workflow's name. */
  name?: string;
  key?: string;
  /** Only counts them. */
  dryRun?: boolean;
}

const OPEN = ["scheduled", "queued", "suspended"];
const ENDED = ["completed", "failed", "cancelled"];

const filter = z.strictObject({ name: storable.exactOptional(), key: storable.exactOptional() });
const pauseOptions = filter.refine(({ name, key }) => !(name && key), "expected a name or a key, not both");
const purgeOptions = filter.extend(purgeProgress.shape).extend({
  dryRun: z.boolean().default(false),
  status: listOf(z.enum(STATUSES).exclude(["running", "undoing"])).refine(
    (statuses) => statuses.length > 0,
    "expected the statuses to purge",
  ),
});

export function pauseOf(options: unknown, where: string): Pause {
  const { name, key } = parseOptions(pauseOptions, options, where);
  return { kind: name ? "name" : key ? "key" : "all", value: name ?? key ?? "" };
}

export async function readPauses(store: WorkflowStore): Promise<{ all: boolean; names: string[]; keys: string[] }> {
  const pauses = await store.pauses();
  const valuesOf = (wanted: Pause["kind"]) => pauses.filter(({ kind }) => kind === wanted).map(({ value }) => value);
  return { all: valuesOf("all").length > 0, names: valuesOf("name"), keys: valuesOf("key") };
}

export async function purgeRuns(store: WorkflowStore, options: unknown): Promise<number> {
  const { status: statuses, dryRun, onProgress, ...wanted } = parseOptions(purgeOptions, options, "purge()");
  let total = 0;
  // The open ones first, since one that has expired can be among either, and moves from those to the ended.
  for (const ended of [false, true]) {
    if (statuses.every((status) => (ended ? OPEN : ENDED).includes(status))) continue;
    for (let after: string | undefined = ""; after !== undefined; ) {
      const step = await store.sift({ ...wanted, statuses, ended, after });
      total += dryRun || step.ids.length === 0 ? step.ids.length : await store.purge(step.ids, statuses);
      onProgress?.(total);
      after = step.after;
    }
  }
  return total;
}
