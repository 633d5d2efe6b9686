// What consumer groups are doing, for those who watch them.
import type { Status, WorkerInfo } from "@scallion/runtime";
import type { Fields, GroupStats } from "./store.ts";

/** What a group has done so far, and who is working for it. */
export interface GroupActivity {
  readonly stream: string;
  readonly group: string;
  /** Messages that it has ever acknowledged. */
  readonly completed: number;
  /** Messages that it has ever dead-lettered. */
  readonly failed: number;
  /** Those that are alive. A process has one for each partition. */
  readonly workers: readonly WorkerInfo[];
}

/** What one group has done with a message. */
export interface Delivery {
  readonly group: string;
  /** "completed" is also for a message that the group started after, or was moved past. */
  readonly status: Extract<Status, "queued" | "scheduled" | "running" | "completed" | "failed">;
  /** How many attempts have failed. */
  readonly failures: number;
  /** Set while it waits for a retry. */
  readonly dueAt: Date | undefined;
  readonly worker: string | undefined;
  /** Set if it is a dead letter. */
  readonly error: Error | undefined;
  /** The messages that count against the limit on its key. */
  readonly holders: readonly string[];
  /** The first of those that wait for its key, if that is another. */
  readonly behind: string | undefined;
}

export interface StoredDelivery extends Pick<Delivery, "group" | "status" | "failures" | "holders"> {
  readonly dueAt?: number | undefined;
  readonly worker?: string | undefined;
  readonly error?: string | undefined;
  readonly behind?: string | undefined;
  /** The group's own copy, which outlasts any trimming. */
  readonly copy?: Fields | undefined;
}

export interface Standings {
  /** One for each group of each stream. */
  activity(): Promise<GroupActivity[]>;
  /** One for each group. `id` is that of a message, which need not exist. */
  deliveries(stream: string, id: string): Promise<StoredDelivery[]>;
}

/** How a group stands in one partition. */
export type PartitionStats = Omit<GroupStats, "stream" | "group" | "length" | "delayed">;

export const sum = <Key extends string>(rows: ReadonlyArray<Record<Key, number>>, key: Key): number =>
  rows.reduce((total, row) => total + row[key], 0);

export function combine(parts: readonly PartitionStats[]): PartitionStats {
  return {
    lag: sum(parts, "lag"),
    pending: sum(parts, "pending"),
    dead: sum(parts, "dead"),
    lost: sum(parts, "lost"),
    oldestAge: Math.max(0, ...parts.map((part) => part.oldestAge)),
    paused: parts.some((part) => part.paused),
  };
}
