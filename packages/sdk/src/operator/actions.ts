// Pausing and purging, which mean something a little different on each engine.
import { type Kind, UsageError } from "@scallion/kernel";
import { type Status, storable } from "@scallion/runtime";
import type { Broker } from "@scallion/streams";
import type { z } from "zod";
import { walksOfWork } from "./listing.ts";
import { type dryRunOptions, kind, scope, statuses } from "./options.ts";
import { labelOf, nothingCalled, type Place, type Scope } from "./places.ts";
import type { Sources, WorkSource } from "./sources.ts";
import { pagesOf } from "./walks.ts";

/** A queue, a schema or all the groups of a stream; or in it one key, one workflow's name or one group. */
export interface PauseTarget extends Scope {
  kind: Kind;
  name?: string;
  key?: string;
}

/** Jobs or runs with these statuses, or the messages that one consumer group has not read. */
export interface PurgeTarget extends PauseTarget {
  status?: Status | readonly Status[];
}

export const pauseTarget = scope.extend({ kind, name: storable.exactOptional(), key: storable.exactOptional() });
export const purgeTarget = pauseTarget.extend({ status: statuses });

/** What changes a whole place must be told which, unless there is only one. */
export async function oneSource(sources: Sources, target: Scope): Promise<WorkSource> {
  const found = await sources.work(target);
  if (found.length === 1) return found[0] as WorkSource;
  if (found.length === 0) throw nothingCalled({ source: sources.families(target)[0]?.usual ?? "", ...target });
  throw new UsageError(`Say which one is meant: ${found.map((home) => `the ${labelOf(home)}`).join(", or ")}`);
}

async function groupsOf(sources: Sources, target: z.output<typeof pauseTarget>): Promise<[Broker, Place[]]> {
  if (target.source === undefined) throw new UsageError("Say which stream is meant");
  if ((target.name ?? target.key) !== undefined)
    throw new UsageError("A stream goes by its groups, not by name or key");
  const places = await sources.groups(target);
  if (places.length === 0) throw nothingCalled(target);
  if (places[0]?.group === undefined) throw new UsageError(`The stream "${target.source}" has no group`);
  return [sources.broker(target) as Broker, places];
}

export async function setPaused(
  sources: Sources,
  target: z.output<typeof pauseTarget>,
  action: "pause" | "resume",
): Promise<boolean> {
  if (target.kind === "message") {
    const [broker, groups] = await groupsOf(sources, target);
    const changed = await Promise.all(
      groups.map(({ source, group }) => broker.group(source, group as string)[action]()),
    );
    return changed.includes(true);
  }
  const { kind, source, group, ...part } = target;
  if (kind === "task" && part.name !== undefined)
    throw new UsageError("A queue pauses as a whole or by key, not by name");
  return (await oneSource(sources, target)).engine[action](part as { key?: string });
}

export async function purge(
  sources: Sources,
  target: z.output<typeof purgeTarget>,
  { dryRun, onProgress }: z.output<typeof dryRunOptions>,
): Promise<number> {
  if (target.kind === "message") return skipUnread(sources, target, dryRun);
  const { kind, source, group, ...wanted } = target;
  const home = await oneSource(sources, target);
  const barred = ["running", "undoing", ...(kind === "task" ? ["suspended"] : [])];
  const refused = wanted.status.find((status) => barred.includes(status));
  if (refused) throw new UsageError(`What is ${refused} cannot be purged${refused === "running" ? ". Cancel it" : ""}`);
  if (wanted.status.length === 0) throw new UsageError("Say which statuses to purge");
  const options = { ...wanted, onProgress: (done: number) => onProgress?.(done, undefined) };
  if (home.kind === "workflow") return home.engine.purge({ ...options, dryRun } as never);
  if (!dryRun) return home.engine.purge(options as never);

  if ((wanted.name ?? wanted.key) === undefined) {
    const counts = await home.engine.stats();
    return [...new Set(wanted.status)].reduce((total, status) => total + counts[status], 0);
  }
  let total = 0;
  for (const walk of walksOfWork(home, wanted)) {
    for await (const { seen } of pagesOf(walk)) {
      total += seen;
      onProgress?.(total, undefined);
    }
  }
  return total;
}

async function skipUnread(sources: Sources, target: z.output<typeof purgeTarget>, dryRun: boolean): Promise<number> {
  const { source = "", group, status } = target;
  const [broker] = await groupsOf(sources, target);
  if (group === undefined) throw new UsageError("Say which group is to skip the messages that it has not read");
  if (status.length > 0) throw new UsageError("A group's messages are not purged by status");
  const row = (await broker.stats()).find((each) => each.stream === source && each.group === group);
  if (!dryRun) await broker.group(source, group).seek("newest");
  return row?.lag ?? 0;
}
