import type { Claim, Item, Rule, Settlement, Source, WorkSettings } from "@scallion/runtime";
import type { Standings } from "./standings.ts";

/** A stream entry: field, value, field, value... Bytes that are not UTF-8 come as a Buffer. */
export type Fields = ReadonlyArray<string | Buffer>;

/** Where a stream's entries are. It is fixed when the stream is first used. */
export interface Layout {
  readonly partitions: number;
  readonly redisKey?: string | undefined;
}

/** A stream, with as much of its layout as its contract says. */
export interface StreamName {
  readonly name: string;
  readonly partitions?: number | undefined;
  readonly redisKey?: string | undefined;
}

export interface NewEntry {
  readonly fields: Fields;
  /** Entries with the same `by` go to the same partition. The rest are dealt out. */
  readonly route?: { readonly by: string; readonly keyed: boolean } | undefined;
  readonly maxlen?: number | undefined;
  readonly approximate?: boolean | undefined;
  /** Entries with the same token are added once, within `tokenTtl` milliseconds. */
  readonly token?: string | undefined;
  readonly tokenTtl?: number | undefined;
  readonly delay?: number | undefined;
  readonly runAt?: number | undefined;
}

export interface Appended {
  readonly id: string;
  readonly duplicate: boolean;
}

/** Its `id` is that of its entry, within its partition. */
export interface Message extends Item {
  readonly fields: Fields;
  readonly partition: number | undefined;
  /** What `idempotent` found out when the message was claimed. */
  foreseen:
    | { readonly by: object; readonly decoded: unknown; readonly key: string; readonly verdict: Reserved }
    | undefined;
}

export interface MessageSettlement extends Settlement {
  /** The idempotency keys that it frees, each followed by how many milliseconds it is done for, or by "". */
  readonly keys?: readonly string[];
}

export interface Reservation extends Claim {
  /** From `doneKey`. */
  readonly key: string;
}

export type Reserved = "go" | "done" | "released" | "busy";

export interface ConsumerSpec {
  readonly stream: StreamName;
  readonly group: string;
  /** For each partition. */
  readonly rule: Rule;
  /** The entry id that a new group starts after, or "$" for the last. */
  readonly after: string;
  /** The group is this worker's own, and goes with it. */
  readonly broadcast: boolean;
  /** Entries this old that every group has acknowledged are trimmed. */
  readonly retention: number | undefined;
}

/** One worker's supply of one group's messages, from one partition. */
export interface Consumer extends Source<Message> {
  /** What an idempotency key is stored as, for this group. */
  doneKey(key: string, prefix: string | undefined): string;
  /**
   * Takes an idempotency key for a message, to be marked done by its ack. If another message has the key in
   * flight, this one's claim is released, and it is due again when that one ends.
   */
  reserve(reservation: Reservation): Promise<Reserved>;
  /** The same for messages that have not started. One whose key is in flight is only told so. */
  reserveAhead(reservations: readonly Reservation[]): Promise<readonly Reserved[]>;
  /** Makes sure that the message is never delivered again. Gives false if the claim was gone. */
  ackFirst(claim: Claim): Promise<boolean>;
}

/** One row of `broker.stats()`, summed over the stream's partitions. */
export interface GroupStats {
  readonly stream: string;
  /** Undefined for a stream that has no group yet. */
  readonly group: string | undefined;
  /** Entries in the stream. */
  readonly length: number;
  /** Messages that were published with a delay, and are not in the stream yet. */
  readonly delayed: number;
  /** Entries that the group has not read yet. */
  readonly lag: number;
  /** Messages that it has read and not finished with: running, or waiting for a retry or for their key. */
  readonly pending: number;
  readonly dead: number;
  /** Messages that were trimmed before it had finished with them. */
  readonly lost: number;
  /** Milliseconds since the oldest message in `lag` or `pending` was published, or 0. */
  readonly oldestAge: number;
  readonly paused: boolean;
}

export interface StoredLetter {
  readonly id: string;
  readonly fields: Fields;
  readonly error: string;
  readonly failedAt: number;
  readonly attempt: number;
  /** Its place among the letters of its group. It grows with each one. */
  readonly cursor: number;
}

/** The dead letters of one group. */
export interface Letters {
  readonly stream: string;
  readonly group: string;
  /** Oldest first. With `ids`, only those; with `after`, only those past that cursor. */
  read(ids?: readonly string[], after?: number): AsyncIterable<readonly StoredLetter[]>;
  /** Makes them due again, with `fields` in place of their own if it is given, or deletes them. Gives how many. */
  clear(ids: readonly string[], replay: boolean, fields?: Fields): Promise<number>;
}

/** A stretch of one partition. */
export interface Browsed {
  readonly partition: number | undefined;
  readonly entries: ReadonlyArray<readonly [id: string, fields: Fields]>;
  readonly exhausted: boolean;
}

export type GroupAction =
  { readonly action: "pause" | "resume" | "remove" } | { readonly action: "seek"; readonly after: string };

/** How long a seek waits for the messages that are running under a key limit. */
export const SEEK_TIME = 60_000;

/** All that the broker needs from a store. Each write is atomic, and safe to send twice. */
export interface BrokerStore {
  readonly standings: Standings;
  /** Appends an entry, batched with others for its partition. */
  append(stream: StreamName, entry: NewEntry): Promise<Appended>;
  /** Says that the token of the message `id` is needed for only a little longer. A failure costs nothing but memory. */
  retire(stream: StreamName, id: string, token: string): Promise<void>;
  /** One for each partition. */
  consumers(spec: ConsumerSpec, settings: WorkSettings): Consumer[];
  /** For each group, of one stream or of all. */
  letters(stream: string | undefined): Promise<Letters[]>;
  stats(): Promise<GroupStats[]>;
  /** `starts` gives where to begin in each partition, as XRANGE takes it. Undefined if there is no such stream. */
  browse(
    stream: string,
    starts: (partition: number) => string,
    count: number,
    newestFirst: boolean,
  ): Promise<Browsed[] | undefined>;
  /** Says whether that changed anything. Undefined if there is no such group. */
  manage(stream: string, group: string, action: GroupAction): Promise<boolean | undefined>;
  ping(): Promise<unknown>;
  close(): void;
}
