import type { Claim, Item, Shelf, Source, WorkSettings } from "@scallion/runtime";

/** A stream entry: field, value, field, value... */
export type Fields = readonly string[];

export interface NewEntry {
  readonly fields: Fields;
  readonly maxlen: number | undefined;
  readonly approximate: boolean;
  /** Entries with the same token are added once. */
  readonly token: string | undefined;
}

export interface Message extends Item {
  readonly fields: Fields;
}

export interface Reservation extends Claim {
  readonly prefix: string | undefined;
  readonly key: string;
  readonly ttl: number;
}

export type Reserved = "go" | "done" | "released";

/** One worker's supply of one group's messages. */
export interface Consumer extends Source<Message> {
  /**
   * Takes an idempotency key for a message, to be marked done by its ack. If another message has the key in
   * flight, this one's claim is released, and it is due again when that one ends.
   */
  reserve(reservation: Reservation): Promise<Reserved>;
}

export interface GroupStats {
  readonly stream: string;
  /** Undefined for a stream that has no group yet. */
  readonly group: string | undefined;
  /** Entries in the stream. */
  readonly length: number;
  /** Entries that the group has not read yet. */
  readonly lag: number;
  /** Messages that it has read and not finished with: running, or waiting for a retry. */
  readonly pending: number;
  readonly dead: number;
}

/** All that the broker needs from a store. Each write is atomic, and safe to send twice. */
export interface BrokerStore {
  /** Appends an entry, batched with others for its stream, and gives its id. */
  append(stream: string, entry: NewEntry): Promise<string>;
  /** Says that a token is needed for only a little longer. A failure costs nothing but memory. */
  retire(stream: string, token: string): Promise<void>;
  consumer(stream: string, group: string, settings: WorkSettings): Consumer;
  /** The dead letters of each group, of one stream or of all. */
  shelves(stream: string | undefined): Promise<Shelf[]>;
  stats(): Promise<GroupStats[]>;
  ping(): Promise<unknown>;
  close(): void;
}
