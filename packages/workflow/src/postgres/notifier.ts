import { createHash } from "node:crypto";
import { coalesced, looped } from "@scallion/runtime";
import type { Database } from "./database.ts";

/**
 * `work` says that runs may be due, `dispatch` that there may be nudges or deliveries, and `outbox` errands. `loss`
 * names workers that lost a claim, and `changed` names runs that have ended or have a new state.
 */
export type Topic = "work" | "dispatch" | "outbox" | "loss" | "changed";

/** Postgres takes a payload of under 8,000 bytes. */
const PAYLOAD_BYTES = 7900;

/** The same as in `announce`. A channel's name has room for only 63 bytes, as many as the schema's may take. */
export function channelOf(schema: string, topic: Topic): string {
  return `scallion_${topic}_${createHash("sha256").update(schema).digest("hex").slice(0, 16)}`;
}

/** One channel's notifications. Those that wait for the one in flight are merged. */
class Channel {
  /** Resolves once all that it was told has been sent. */
  readonly flush: () => Promise<void> = looped(() => this.#send());
  readonly #database: Database;
  readonly #name: string;
  readonly #flushSoon = coalesced(() => void this.flush());
  #subjects = new Set<string>();

  constructor(database: Database, topic: Topic) {
    this.#database = database;
    this.#name = channelOf(database.schema, topic);
  }

  tell(subjects: readonly string[]): void {
    for (const subject of subjects) this.#subjects.add(subject);
    if (subjects.length > 0) this.#flushSoon();
  }

  async #send(): Promise<boolean> {
    if (this.#subjects.size === 0) return false;
    const payloads = JSON.stringify(toPayloads(this.#subjects));
    this.#subjects = new Set();
    const sent = this.#database.rows(
      (sql) =>
        sql`select pg_notify(${this.#name}, payload) from json_array_elements_text(${payloads}::text::json) payload`,
    );
    // A lost one costs only the wait for the next poll.
    await this.#database.courier.try(sent).catch(() => {});
    return true;
  }
}

/** Lists of subjects as JSON, each short enough for one notification. */
function toPayloads(subjects: Iterable<string>): string[] {
  const payloads: string[][] = [];
  let room = 0;
  for (const subject of subjects) {
    const text = JSON.stringify(subject);
    const bytes = Buffer.byteLength(text) + 1;
    if (bytes > PAYLOAD_BYTES) continue;
    if (bytes > room) {
      payloads.push([]);
      room = PAYLOAD_BYTES;
    }
    payloads.at(-1)?.push(text);
    room -= bytes;
  }
  return payloads.map((texts) => `[${texts.join(",")}]`);
}

/** Sends notifications after the writes that they announce, and merged: NOTIFY takes a global lock at commit. */
export class Notifier {
  readonly #channels: Record<Exclude<Topic, "outbox">, Channel>;

  constructor(database: Database) {
    const channel = (topic: Topic) => new Channel(database, topic);
    this.#channels = {
      work: channel("work"),
      dispatch: channel("dispatch"),
      loss: channel("loss"),
      changed: channel("changed"),
    };
  }

  tell(topic: Exclude<Topic, "outbox">, subjects: readonly string[] = [""]): void {
    this.#channels[topic].tell(subjects);
  }

  async idle(): Promise<void> {
    await Promise.all(Object.values(this.#channels).map((channel) => channel.flush()));
  }
}
