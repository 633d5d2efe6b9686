// What can be read about jobs, runs and workers.
import type { Headers } from "@scallion/kernel";
import { z } from "zod";
import type { GlobalRule, Rules } from "./flow.ts";
import { callback } from "./options.ts";
import type { Status } from "./status.ts";
import { orNothing } from "./values/or-nothing.ts";
import type { Serializer } from "./values/serializer.ts";

/** A job or a run, still encoded. Times are in milliseconds. */
export interface StoredWork {
  readonly id: string;
  readonly name: string;
  readonly status: Status;
  readonly key?: string | undefined;
  readonly priority: number;
  readonly envelope: string;
  readonly body: string;
  readonly progress?: string | undefined;
  readonly sentAt: number;
  readonly dueAt?: number | undefined;
  readonly endedAt?: number | undefined;
  readonly worker?: string | undefined;
}

/** What is stored about a job or a run. */
export interface WorkInfo {
  readonly id: string;
  readonly name: string;
  readonly status: Status;
  readonly key: string | undefined;
  readonly priority: number;
  /** As it was sent. Undefined if it cannot be decoded. */
  readonly input: unknown;
  readonly headers: Headers;
  readonly metadata: unknown;
  /** What its handler last reported. */
  readonly progress: unknown;
  readonly sentAt: Date;
  /** Set while it waits for a time. */
  readonly dueAt: Date | undefined;
  readonly endedAt: Date | undefined;
  /** The id of the worker that holds it. */
  readonly worker: string | undefined;
}

/** A live worker, as it last described itself. */
export interface WorkerInfo {
  readonly id: string;
  readonly host: string;
  readonly pid: number;
  /** What it has handlers for. */
  readonly names: readonly string[];
  /** The limits of each of those. A workflow that is outside its window is left out. */
  readonly rules: Rules;
  /** The limits of its queue as a whole. */
  readonly limits: GlobalRule;
  /** The ids of the work that it is running, or has claimed ahead. */
  readonly held: readonly string[];
  /** Its last heartbeat. */
  readonly seenAt: Date;
}

/** What a queue or a schema has done, and has to do. It costs the same whatever the backlog. */
export interface Activity {
  /** How much work has ever completed. Nothing lowers it, so two readings give a rate. */
  readonly completed: number;
  /** How much has ever failed for good. */
  readonly failed: number;
  /** Milliseconds since the oldest job that is due was sent, or since the oldest run became due; or 0. */
  readonly oldestAge: number;
  /** The names that have work due. */
  readonly waiting: readonly string[];
}

export interface PurgeProgress {
  /** Called after each step, with how many have gone so far. */
  onProgress?: (removed: number) => void;
}

export const purgeProgress = z.strictObject({ onProgress: callback<(removed: number) => void>().optional() });

export const toDate = (ms: number | undefined): Date | undefined => (ms === undefined ? undefined : new Date(ms));

export function openWork(work: StoredWork, serializer: Serializer): WorkInfo {
  const { id, name, status, key, priority, worker } = work;
  const decode = (text = "") => orNothing(() => serializer.decode(text, "the value"));
  const { headers = {}, metadata } = orNothing(() => serializer.decodeEnvelope(work.envelope)) ?? {};
  const times = { sentAt: new Date(work.sentAt), dueAt: toDate(work.dueAt), endedAt: toDate(work.endedAt) };
  return {
    id,
    name,
    status,
    key,
    priority,
    input: decode(work.body),
    headers,
    metadata,
    progress: decode(work.progress),
    ...times,
    worker,
  };
}

/** The text of a top-level scalar of the metadata. */
export function fieldOf(metadata: unknown, field: string): string | undefined {
  const value: unknown = Object.hasOwn(Object(metadata), field) ? Object(metadata)[field] : undefined;
  return value === undefined || (typeof value === "object" && value !== null) ? undefined : String(value);
}

export const hasFields = (metadata: unknown, fields: Record<string, string> = {}): boolean =>
  Object.entries(fields).every(([field, text]) => fieldOf(metadata, field) === text);
