import { createHash } from "node:crypto";
import { Batcher } from "@scallion/runtime";
import type { Database } from "./database.ts";

/**
 * `work` says that runs may be due and `dispatch` that there may be nudges or deliveries. `loss` names workers that
 * lost a claim, and `changed` names runs that have ended or have a new state.
 */
export type Topic = "work" | "dispatch" | "loss" | "changed";

/** Postgres takes a payload of under 8,000 bytes. */
const PAYLOAD_BYTES = 7900;

/** The same as in `announce`. A channel's name has room for only 63 bytes, as many as the schema's may take. */
export function channelOf(schema: string, topic: Topic): string {
  return `scallion_${topic}_${createHash("sha256").update(schema).digest("hex").slice(0, 16)}`;
}

/** Sends notifications after the writes that they announce, and merged: NOTIFY takes a global lock at commit. */
export class Notifier {
  readonly #batchers: Record<Topic, Batcher<string, void>>;

  constructor(database: Database) {
    const batcher = (topic: Topic) => {
      const channel = channelOf(database.schema, topic);
      return new Batcher<string, void>({
        size: (subject) => Buffer.byteLength(JSON.stringify(subject)) + 1,
        maxSize: PAYLOAD_BYTES,
        maxInFlight: 1,
        write: async (subjects) => {
          const payload = JSON.stringify([...new Set(subjects)]);
          // A lost one costs only the wait for the next poll.
          await database.courier.try(database.query((sql) => sql.notify(channel, payload))).catch(() => {});
          return [];
        },
      });
    };
    this.#batchers = {
      work: batcher("work"),
      dispatch: batcher("dispatch"),
      loss: batcher("loss"),
      changed: batcher("changed"),
    };
  }

  tell(topic: Topic, subjects: readonly string[] = [""]): void {
    for (const subject of subjects) void this.#batchers[topic].add(subject);
  }

  async idle(): Promise<void> {
    await Promise.all(Object.values(this.#batchers).map((batcher) => batcher.idle()));
  }
}
