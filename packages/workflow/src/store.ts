import type {
  Claim,
  Item,
  Loss,
  NewWork,
  ResultStore,
  Settlement,
  Shelf,
  Source,
  Stats,
  WorkSettings,
} from "@scallion/runtime";
import type { RunSettings } from "./options.ts";

export type NewRun = NewWork<RunSettings>;

export interface NewEvent {
  readonly id: string;
  readonly name: string;
  readonly tags: readonly string[];
  readonly envelope: string;
  readonly body: string;
}

/** Names one thing that a run can be told: how an operation, or one attempt at a step, came out. */
export interface Slot {
  readonly name: string;
  /** "backoff" is the pause after a step's attempt, and "input" the run's input as its schema turned it out. */
  readonly kind: "step" | "backoff" | "sleep" | "event" | "child" | "input";
  readonly attempt: number;
}

export interface Entry extends Slot {
  /** "taken" and "missing" are for a child whose id another run had, or whose record was deleted. */
  readonly status: "completed" | "retrying" | "failed" | "timed-out" | "cancelled" | "taken" | "missing";
  /** The encoded result, payload or error. */
  readonly value: string;
}

export interface Recorded extends Entry {
  readonly position: number;
}

export interface Wait extends Slot {
  /** Milliseconds until its deadline. */
  readonly delay?: number | undefined;
  readonly tags?: readonly string[];
  readonly since?: "start" | "wait";
  readonly child?: NewRun;
}

export interface ClaimedRun extends Item {
  readonly parent: string | undefined;
  readonly createdAt: number;
  /** It has used up attempts or been in crashes, which its next checkpoint forgives. */
  readonly indebted: boolean;
  readonly history: readonly Recorded[];
  readonly waits: readonly Slot[];
}

export interface RunSettlement extends Settlement {
  readonly parent: string | undefined;
  /** The operation whose error ended the run. */
  readonly culprit: string | undefined;
}

export interface Checkpoint extends Claim {
  /** Where the history ends, as far as the worker knows. */
  readonly position: number;
  readonly entries: readonly Entry[];
  /** New waits. It is present, even if empty, whenever the run has any pending. */
  readonly waits: readonly Wait[] | undefined;
  readonly resets: true | undefined;
}

export type Checkpointed =
  | { readonly loss: Loss }
  | {
      /** False if the history had grown past `position`, by an earlier try. Nothing was then written. */
      readonly applied: boolean;
      /** The entries that the worker does not know of. */
      readonly entries: readonly Recorded[];
      /** Milliseconds until the next deadline of a pending wait. */
      readonly dueIn?: number | null;
    };

export interface RunSource extends Source<ClaimedRun> {
  /** Appends to a run's history and answers its waits, batched with other runs'. Safe to send twice. */
  checkpoint(checkpoint: Checkpoint): Promise<Checkpointed>;
}

/** All that the engine needs from a store. Each write is atomic, and safe to send twice. */
export interface WorkflowStore extends ResultStore {
  readonly shelf: Shelf;
  migrate(): Promise<void>;
  /** Stores the runs in order. For one whose id is taken, it stores nothing and gives the name of the run that has it. */
  add(runs: readonly NewRun[]): Promise<ReadonlyMap<number, string>>;
  /** Stores the events, and wakes the runs that wait for them. */
  emit(events: readonly NewEvent[]): Promise<void>;
  /** A new worker's supply of the workflows that `names` gives at the time. */
  source(names: () => readonly string[], settings: WorkSettings): RunSource;
  stats(): Promise<Partial<Stats>>;
  ping(): Promise<unknown>;
  close(): Promise<void>;
}
