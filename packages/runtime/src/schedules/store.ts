import type { NewWork } from "../intake.ts";

export interface StoredSchedule {
  readonly name: string;
  /** A `Timing`, as JSON. */
  readonly timing: string;
  /** What each tick sends, as JSON. */
  readonly template: string;
  /** The time of the tick that is next, which also fences the firing of it. */
  readonly nextAt: number;
}

export interface Tick {
  /** The schedule's. */
  readonly name: string;
  readonly at: number;
  readonly nextAt: number | undefined;
}

export interface DueSchedules {
  readonly now: number;
  readonly due: readonly StoredSchedule[];
  /** Milliseconds until another is. */
  readonly dueIn?: number | undefined;
}

/** All times are by the server's clock. */
export interface ScheduleStore {
  now(): Promise<number>;
  /** Adds or replaces it. If the timing is as before, so is `nextAt`. */
  put(schedule: StoredSchedule): Promise<void>;
  remove(name: string): Promise<boolean>;
  list(): Promise<readonly StoredSchedule[]>;
  /** Gives some that are due, and hides them from other callers for `ms`. */
  lease(ms: number): Promise<DueSchedules>;
  /** If the schedule's next tick is still `at`, stores the work and moves on to `nextAt`, or removes the schedule. */
  fire(tick: Tick, work: NewWork): Promise<void>;
}
