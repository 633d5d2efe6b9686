import { Expiring, Timeline } from "@scallion/runtime/memory";
import { messageId } from "../ids.ts";
import type { Appended, NewEntry } from "../store.ts";
import type { MemoryGroup } from "./group.ts";
import { Log } from "./log.ts";

/** All of a stream, or one partition of it. */
export class MemoryPartition {
  /** Undefined if the stream has only one. */
  readonly number: number | undefined;
  readonly log = new Log();
  readonly groups = new Map<string, MemoryGroup>();
  readonly delayed = new Timeline<NewEntry>();
  /** For each token, the id of the entry that it was published with. */
  readonly tokens = new Expiring<string>();
  /** The idempotency keys that are done, which outlast their group. */
  readonly done = new Expiring<true>();
  #delays = 0;

  constructor(number: number | undefined) {
    this.number = number;
  }

  publish(entry: NewEntry, now: number): Appended {
    const { token, tokenTtl = 0, runAt, delay = 0 } = entry;
    this.releaseDelayed(now);
    const original = token === undefined ? undefined : this.tokens.get(token, now);
    if (original) return { id: messageId(original, this.number), duplicate: true };
    const dueAt = runAt ?? now + delay;
    const id = dueAt > now ? this.#postpone(entry, dueAt) : this.#append(entry, now);
    if (token !== undefined) this.tokens.set(token, id, now + tokenTtl);
    this.#wake();
    return { id: messageId(id, this.number), duplicate: false };
  }

  releaseDelayed(now: number): void {
    for (const entry of this.delayed.takeDue(now)) {
      this.#append(entry, now);
      this.#wake();
    }
  }

  /** Trims what is older than `time` and that every group has acknowledged. */
  trim(time: number): void {
    const needed = Math.min(...[...this.groups.values()].map((group) => group.firstNeeded));
    this.log.trimWhile((oldest) => oldest.time < time && oldest.offset < needed);
  }

  #postpone(entry: NewEntry, dueAt: number): string {
    this.delayed.set(entry, dueAt);
    return `delayed-${String(++this.#delays).padStart(16, "0")}`;
  }

  #append({ fields, maxlen = Number.POSITIVE_INFINITY }: NewEntry, now: number): string {
    const id = this.log.append(fields, now);
    this.log.trimWhile(() => this.log.length > maxlen);
    return id;
  }

  #wake(): void {
    for (const group of this.groups.values()) group.wake();
  }
}
