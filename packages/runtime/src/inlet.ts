// How a send that was checked in one place is stored from another, later: from an outbox, or by a workflow run.
import { callback } from "./options.ts";
import type { Standing } from "./results.ts";

/** A job or a message, by where it is found. */
export interface Sent {
  readonly kind: "task" | "message";
  /** Of its task or its stream. */
  readonly name: string;
  /** Its queue or its stream. */
  readonly queue: string;
  readonly id: string;
}

/** A send that has been through its hooks and checks, and is yet to be stored. */
export interface Parcel extends Sent {
  /** It has an id or an identity by which it may turn out to be a duplicate. */
  readonly shared: boolean;
  /** For `Inlet.deliver`, in any process. */
  readonly text: string;
}

/** Takes the place of the store. It gives the id of what it stored, if that is not the parcel's. */
export type Via = (parcel: Parcel) => Promise<string | undefined>;

/** The option that takes a send somewhere other than its store. */
export interface Diverted {
  /** For those who join engines, as the sdk does: the send goes here, and from here to the engine's `inlet`. */
  via?: Via;
}

/** A parcel that its engine has stored. */
export interface Delivered {
  readonly id: string;
  /** Call it once it is stored that the parcel was delivered. Its token is then kept for only a few more minutes. */
  retire(): void;
}

/** An engine's way in for parcels. */
export interface Inlet {
  /** The same in every process whose inlet leads to the same place. */
  readonly address: string;
  /** Stores a parcel once for each `token`. With a `holder`, its result is pinned for that holder. */
  deliver(text: string, token: string, holder?: string): Promise<Delivered>;
  readonly pins?: Pins;
}

/** How a pinned job ended. */
export interface Answer extends Pick<Standing, "value"> {
  readonly id: string;
  readonly status: Exclude<Standing["status"], "open">;
}

/** Results that outlast their retention, until their holder has stored them. */
export interface Pins {
  /** Calls `onEnded` when there may be something to take. */
  listen(holder: string, onEnded: () => void): void;
  /** A bounded number of those that have ended. One that is not released within `lease` ms is given out again. */
  take(holder: string, lease: number): Promise<readonly Answer[]>;
  /** Lets them go. A failure is the holder's to replay, so it leaves the dead letters unless it is `unheeded`. */
  release(holder: string, ids: readonly string[], unheeded: readonly string[]): Promise<void>;
  /** Does nothing to work that has ended, or is gone. */
  cancel(id: string): Promise<unknown>;
}

/** A token must outlast every retry of the send that it guards, and then any straggler. */
export const TOKEN_TTL = { guarding: 7 * 86_400_000, retired: 300_000 } as const;

export const via = callback<Via>().optional();
