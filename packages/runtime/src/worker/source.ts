import type { Call } from "../calls.ts";

/** A worker's hold on one piece of work. The store fences every write with it. */
export interface Claim {
  readonly id: string;
  readonly token: number;
}

/** Claimed work, still encoded. */
export interface Item extends Claim {
  readonly name: string;
  readonly attempt: number;
  /** It was in so many crashes that it may be their cause. */
  readonly suspect: boolean;
  /** It counts against a limit until it is settled. */
  readonly limited: boolean;
  readonly envelope: string;
  readonly body: string;
  /** The next of its ordered key in the same reply. That one `follows`: it starts only once this one is out of the way. */
  readonly follower?: Item | undefined;
  readonly follows?: boolean;
  /** Set on one that follows, when it arrives. */
  claimedAt?: number;
  /** Set on one that follows, if its claim is lost before its turn. */
  lost?: true;
  /** Where it stands among its lane's holdings. */
  place?: number;
}

/** What the store is to do with a claim. */
export interface Settlement extends Claim {
  readonly to: "completed" | "failed" | "retrying" | "released" | "suspended";
  /** The encoded result or error. */
  readonly value?: string;
  /** The attempt that ended. */
  readonly attempt?: number;
  /** Milliseconds until the work is due again. */
  readonly delay?: number;
}

/** Why a claim no longer stands. */
export type Loss = "cancelled" | "released";

export interface Exchange {
  readonly call: Call;
  readonly settlements: readonly Settlement[];
  readonly want: number;
  /** How many of those would start at once. Work under a limit is never claimed ahead, but for an ordered key. */
  readonly free: number;
  /** Whether one of the items may be a suspect. */
  readonly takesSuspect: boolean;
}

export interface Exchanged<I extends Item> {
  /** The settlements that the fence refused, by their place in the request. */
  readonly refused: ReadonlyArray<readonly [index: number, loss: Loss]>;
  readonly items: readonly I[];
  /** Milliseconds until more work is due, if the store knows of any. 0 means now. */
  readonly dueIn?: number | undefined;
  /** Work under a limit is due, so nothing was claimed ahead. */
  readonly tight?: boolean | undefined;
  /** What comes next depends on what this claim took, so a second claim in flight would do no good. */
  readonly sequential?: boolean | undefined;
  /** A rate limit keeps due work waiting, so a drain is not over. */
  readonly throttled?: boolean | undefined;
}

export interface Heartbeat {
  /**
   * The claims that the store has under this worker's name. A beat may look at only the `known` ones, if a later one
   * looks at all. One that is `cancelled` stands only to be wound down.
   */
  readonly held: ReadonlyArray<Claim & { readonly cancelled?: boolean }>;
  /** Whether the store has seen the dedicated connection, and so will take its loss for a death. */
  readonly verified: boolean;
  /** Other workers that seem to be dead, and still have time to come back. */
  readonly missing: number;
  /** A bounded chore has more to do, so the next beat should come at once. */
  readonly unfinished: boolean;
  /** Names that have work waiting and no live worker. */
  readonly unhandled: readonly string[];
}

/** Notifications. Each may be lost, so the heartbeat does the same once a second. */
export interface Hints {
  /** There may be work to claim. */
  work(): void;
  /** One of this worker's claims may be gone. */
  loss(): void;
}

/** One worker's view of one supply of work: all that the shared loop needs from an engine's store. */
export interface Source<I extends Item = Item> {
  /** Names the supply in logs. */
  readonly label: string;
  /** Whether the dedicated connection is up: the last beat saw it, and this process knows of no loss since. */
  readonly connected: boolean;
  /** Prepares the store and starts to listen. Nothing can be claimed until the first `beat`. */
  join(hints: Hints): Promise<void>;
  /** Applies the settlements whose claims stand, then claims, atomically. A resent call gets its first reply. */
  exchange(request: Exchange): Promise<Exchanged<I>>;
  /** Shows that this worker lives, takes back the work of dead ones, and does the store's chores. */
  beat(known?: readonly Claim[]): Promise<Heartbeat>;
  /** Which of these were cancelled. */
  cancelled(ids: readonly string[]): Promise<readonly string[]>;
  /** Stops listening, and hands back whatever the store still has under this worker's name. */
  leave(): Promise<void>;
}

/** When a worker is dead, and when work is to blame. Every store applies these on its own clock. */
export const LIVENESS = {
  beatEvery: 1000,
  /** A worker whose connection is gone is dead after this much silence, once it has been missed for `grace`. */
  disconnected: { silence: 3000, grace: 2000 },
  /** Any worker is. The grace counts from when another first misses it, so an outage of the server kills nobody. */
  silent: { silence: 60_000, grace: 10_000 },
  /** Work is a suspect after this many crashes, and is dead-lettered at the next. */
  suspectAfter: 2,
} as const;

/** How many crashes work may be in, and the error that a store dead-letters it with at the next. */
export const CRASH_RULE: { readonly limit: number; readonly error: string } = {
  limit: LIVENESS.suspectAfter,
  error: JSON.stringify({
    name: "CrashedError",
    base: "CrashedError",
    message: `Its worker died ${LIVENESS.suspectAfter + 1} times while holding it`,
  }),
};
