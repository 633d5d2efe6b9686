import type { Answer } from "@scallion/runtime";
import type { Transaction } from "../options.ts";

/** A parcel, as the outbox keeps it. Those for one `queue`, which may be a stream, are delivered in order. */
export interface Posted {
  /** The address of an inlet. */
  readonly destination: string;
  readonly queue: string;
  readonly token: string;
  readonly text: string;
}

/** One thing for a relay to do. The token of a call and of its cancel is the id of what was called. */
export interface Errand extends Posted {
  readonly number: number;
  readonly kind: "send" | "call" | "cancel";
}

/** How errands went, by their numbers. One that stalled keeps its place, and one that was refused steps aside. */
export type Report = Record<"done" | "stalled" | "refused", number[]>;

export interface ErrandExchange extends Report {
  readonly destinations: readonly string[];
  /** Queues to leave alone. */
  readonly skip: readonly string[];
  readonly lease: number;
  /** How long an errand that was refused waits. */
  readonly postpone: number;
}

export interface OutboxStore {
  /** Calls `onPosted` when there may be new errands. */
  listen(onPosted: () => void): void;
  /** Gives their numbers. */
  post(tx: Transaction, parcels: readonly Posted[]): Promise<readonly number[]>;
  /** Whether any of these is still there. */
  has(numbers: readonly number[]): Promise<boolean>;
  /**
   * Stores a report, and leases the oldest errands. `holder` tells this schema from every other, in any database, and
   * `lookAgain` says that more may be about to come unannounced.
   */
  exchange(request: ErrandExchange): Promise<{ holder: string; lookAgain: boolean; errands: readonly Errand[] }>;
  /** Wakes the runs that called these. Gives the ids whose runs completed without them. Safe to send twice. */
  answer(answers: readonly Answer[]): Promise<readonly string[]>;
}
