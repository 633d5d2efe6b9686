import { Handle, openWork, type Serializer, type WorkInfo } from "@scallion/runtime";
import type { StoredJob } from "./store.ts";

/** What `job.info()` and `list()` give. */
export interface JobInfo extends WorkInfo {
  /** The latest 20 attempts that failed, oldest first. */
  readonly errors: ReadonlyArray<{ readonly attempt: number; readonly at: Date; readonly error: Error }>;
}

/** A job, from any process. */
export class Job<Result = unknown> extends Handle<Result, JobInfo> {}

export function openJob(job: StoredJob, serializer: Serializer): JobInfo {
  const errors = job.failures.map(({ attempt, at, error }) => ({
    attempt,
    at: new Date(at),
    error: serializer.decodeError(error),
  }));
  return { ...openWork(job, serializer), errors };
}
