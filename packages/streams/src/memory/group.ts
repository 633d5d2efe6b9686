import { Conditions, type Rule, type Settlement } from "@scallion/runtime";
import { type Attendant, type Haul, Limit, type Lined, Lines, Timeline } from "@scallion/runtime/memory";
import { keyOf } from "../entry.ts";
import { compareEntries } from "../ids.ts";
import type { PartitionStats, StoredDelivery } from "../standings.ts";
import type { Fields, StoredLetter } from "../store.ts";
import { asStored, type Entry, type Log } from "./log.ts";

/** A message that a group has read and not finished with. */
export interface Pending extends Lined {
  readonly entry: Entry;
  /** Set only if the subscription limits keys. */
  key: string | undefined;
  /** The attempts that have failed. */
  attempts: number;
  /** A delivery did not end in an ack, so the group has its own copy, which outlasts any trimming. */
  setAside: boolean;
  /** The id of the worker that holds it. */
  worker?: string | undefined;
}

const keyUnder = ({ perKey, ratePerKey }: Rule, { fields }: Entry) =>
  (perKey ?? ratePerKey) ? keyOf(fields) : undefined;

/** Numbers the dead letters of all groups, so that those of a group's partitions have one order. */
let shelved = 0;

/** One consumer group in one partition: its cursor, the messages that it has in hand and its dead letters. */
export class MemoryGroup {
  readonly workers = new Set<Attendant>();
  /** By id, oldest first. */
  readonly dead = new Map<string, Omit<StoredLetter, "id" | "fields"> & { readonly entry: Entry }>();
  /** The idempotency keys that are in flight, each with the message that has it and the copies that wait for it. */
  readonly locks = new Map<string, { readonly holder: Pending; readonly followers: Pending[] }>();
  paused = false;
  /** How many messages it has ever acknowledged, and dead-lettered. */
  completed = 0;
  failed = 0;
  lost = 0;
  /** How much of that a worker has logged. */
  told = 0;
  readonly #log: Log;
  readonly #pending = new Map<string, Pending>();
  readonly #lines = new Lines<Pending>();
  readonly #retries = new Timeline<Pending>();
  readonly #limit = new Limit();
  readonly #conditions = new Conditions();
  #offset = 0;
  /** The cursor is ahead of the stream, and entries up to this id are passed over as they come. */
  #skipsThrough: string | undefined;
  #heldByKey = 0;
  #seeks = 0;

  constructor(log: Log, after: string) {
    this.#log = log;
    this.#moveCursor(after);
  }

  /** The offset of the oldest entry that trimming must leave it. */
  get firstNeeded(): number {
    const offsets = [...this.#pending.values()].flatMap(({ entry, setAside }) => (setAside ? [] : entry.offset));
    return offsets.reduce((least, offset) => Math.min(least, offset), this.#cursor());
  }

  standing(now: number): PartitionStats {
    const cursor = this.#cursor();
    const times = [...this.#pending.values()].map(({ entry }) => entry.time);
    const oldestAge = now - times.reduce((least, time) => Math.min(least, time), this.#log.at(cursor)?.time ?? now);
    const { lost, paused } = this;
    return { lag: this.#log.end - cursor, pending: this.#pending.size, dead: this.dead.size, lost, oldestAge, paused };
  }

  /** What it has done with the entry `id`. */
  deliveryOf(id: string, now: number): Omit<StoredDelivery, "group"> {
    const [letter, message] = [this.dead.get(id), this.#pending.get(id)];
    if (letter)
      return {
        status: "failed",
        failures: letter.attempt,
        error: letter.error,
        copy: letter.entry.fields,
        holders: [],
      };
    if (!message)
      return { status: this.#log.after(id) > this.#cursor() ? "queued" : "completed", failures: 0, holders: [] };
    const { entry, key, worker, attempts: failures } = message;
    const retryAt = this.#retries.timeOf(message) ?? 0;
    const dueAt = retryAt > now ? retryAt : undefined;
    const sameKey = key === undefined || worker ? [] : [...this.#pending.values()].filter((other) => other.key === key);
    const holders = sameKey.flatMap((other) => (other.worker ? other.entry.id : []));
    const behind = sameKey.find((other) => !other.worker && other.rank < message.rank)?.entry.id;
    const status = worker ? "running" : dueAt ? "scheduled" : "queued";
    return { status, failures, dueAt, worker, holders, behind, copy: message.setAside ? entry.fields : undefined };
  }

  wake(except?: Attendant): void {
    for (const worker of this.workers) if (worker !== except) worker.wake();
  }

  /** Takes messages one by one, for as long as the haul has room and the limits allow. */
  *take(rule: Rule, haul: Haul): Generator<{ message: Pending; release(): void }, void> {
    if (this.paused || this.#seeks > 0) return;
    for (const message of this.#retries.takeDue(haul.now)) this.#line(message, rule);
    if (Object.values(rule).some((limit) => limit !== undefined)) haul.tighten();
    while (!haul.full) {
      const waiting = this.#lines.peek(rule, haul)?.item;
      if (!(waiting ?? this.#log.at(this.#cursor())) || !this.#limit.admits(rule, haul)) break;
      if (!waiting) this.#read(rule);
      else if (this.#isTrimmed(waiting)) this.#lose(waiting);
      else yield { message: waiting, release: this.#start(waiting, rule, haul.now) };
    }
    haul.expect(this.#retries.next);
  }

  /** Ends a claim that stood. Gives false if there is no message to keep, as it was trimmed or acknowledged first. */
  settle(
    message: Pending,
    { to, attempt = message.attempts, delay = 0, value = "" }: Settlement,
    now: number,
  ): boolean {
    if (to === "completed") {
      this.forget(message);
      this.completed++;
      return true;
    }
    if (!this.setAside(message)) return false;
    message.attempts = attempt;
    if (to === "failed") {
      const { entry } = message;
      this.failed++;
      this.forget(message);
      this.dead.set(entry.id, { entry, error: value, failedAt: now, attempt, cursor: ++shelved });
    } else this.retryAt(message, to === "retrying" ? now + delay : 0);
    return true;
  }

  /** Keeps a message whose claim has ended, and its place, unless it is gone. */
  setAside(message: Pending): boolean {
    if (this.#isTrimmed(message)) this.#lose(message);
    if (this.#pending.get(message.entry.id) !== message) return false;
    message.setAside = true;
    this.#lines.keepPlace(message);
    return true;
  }

  retryAt(message: Pending, time: number): void {
    if (this.#pending.get(message.entry.id) === message) this.#retries.set(message, time);
  }

  forget(message: Pending): void {
    if (this.#pending.get(message.entry.id) !== message) return;
    this.#pending.delete(message.entry.id);
    this.#lines.delete(message);
    this.#retries.delete(message);
  }

  /** Deletes a dead letter, or makes it due again. Gives false if there was none. */
  clear(id: string, replay: boolean, fields?: Fields): boolean {
    const entry = this.dead.get(id)?.entry;
    if (entry && replay) {
      this.retryAt(this.#adopt(fields ? { ...entry, fields: asStored(fields) } : entry, true), 0);
      this.wake();
    }
    return this.dead.delete(id);
  }

  /** A key's order could not hold if one of its messages were running, so claims stop until `untilFree` has ended. */
  async seek(after: string, wait: (untilFree: Promise<void>) => Promise<void>): Promise<void> {
    this.#seeks++;
    try {
      await wait(this.#conditions.until(() => this.#heldByKey === 0));
      this.#moveCursor(after);
      const isReadAgain = ({ offset }: Entry) => offset >= this.#offset;
      for (const message of this.#pending.values())
        if (!message.worker && (!message.setAside || isReadAgain(message.entry))) this.forget(message);
    } finally {
      this.#seeks--;
      this.wake();
    }
  }

  #moveCursor(after: string): void {
    this.#offset = after === "$" ? this.#log.end : this.#log.after(after);
    this.#skipsThrough = after === "$" ? undefined : after;
  }

  /** The offset of the next entry to read. What was trimmed before it was read is counted here. */
  #cursor(): number {
    const log = this.#log;
    if (this.#skipsThrough !== undefined && this.#offset < log.end) {
      const first = log.at(Math.max(this.#offset, log.start));
      if (first && compareEntries(first.id, this.#skipsThrough) <= 0) this.#offset = log.after(this.#skipsThrough);
      if (this.#offset < log.end) this.#skipsThrough = undefined;
    }
    this.lost += Math.max(0, log.start - this.#offset);
    this.#offset = Math.max(this.#offset, log.start);
    return this.#offset;
  }

  /** After the cursor has been moved back, an entry can come that is still in hand, or that is a dead letter. */
  #read(rule: Rule): void {
    const entry = this.#log.at(this.#offset++) as Entry;
    this.dead.delete(entry.id);
    if (!this.#pending.has(entry.id)) this.#line(this.#adopt(entry, false), rule);
  }

  #adopt(entry: Entry, setAside: boolean): Pending {
    const message = { entry, key: undefined, priority: 0, rank: entry.offset, attempts: 0, setAside };
    this.#pending.set(entry.id, message);
    return message;
  }

  #line(message: Pending, rule: Rule): void {
    this.#lines.delete(message);
    message.key = keyUnder(rule, message.entry);
    this.#lines.add(message);
  }

  #start(message: Pending, rule: Rule, now: number): () => void {
    const freeKey = this.#lines.start(message, rule, now);
    const keyed = Number(message.key !== undefined);
    this.#limit.start(rule, now);
    this.#heldByKey += keyed;
    return () => {
      message.worker = undefined;
      this.#heldByKey -= keyed;
      this.#limit.running--;
      freeKey();
      this.#conditions.check();
    };
  }

  #isTrimmed({ entry, setAside }: Pending): boolean {
    return !setAside && entry.offset < this.#log.start && this.#pending.has(entry.id);
  }

  #lose(message: Pending): void {
    this.lost++;
    this.forget(message);
  }
}
