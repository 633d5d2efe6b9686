import type { NewWork, ResultStore, Shelf, Source, Stats, WorkSettings } from "@scallion/runtime";
import type { JobSettings } from "./options.ts";

export type NewJob = NewWork<JobSettings>;

/** All that the queue needs from a store. Each write is atomic, and safe to send twice. */
export interface QueueStore extends ResultStore {
  readonly shelf: Shelf;
  /** Stores the jobs in order. For one whose id is taken, it stores nothing and gives the name of the job that has it. */
  add(jobs: readonly NewJob[]): Promise<ReadonlyMap<number, string>>;
  /** A new worker's supply of the tasks that `names` gives at the time. */
  source(names: () => readonly string[], settings: WorkSettings): Source;
  stats(): Promise<Partial<Stats>>;
  ping(): Promise<unknown>;
  close(): void;
}
