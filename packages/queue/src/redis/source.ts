import { list, Presence, type Space } from "@scallion/redis";
import {
  CRASH_RULE,
  type Exchange,
  type Exchanged,
  type Heartbeat,
  type Hints,
  type Item,
  LIVENESS,
  type Source,
  type WorkSettings,
} from "@scallion/runtime";
import { readRecord } from "./record.ts";
import { scripts } from "./scripts.ts";

export interface JobSourceOptions {
  readonly space: Space;
  readonly queue: string;
  readonly retention: number;
  names(): readonly string[];
}

export class JobSource implements Source {
  readonly label: string;
  readonly #options: JobSourceOptions;
  readonly #presence: Presence;

  constructor(options: JobSourceOptions, settings: WorkSettings) {
    this.label = `the queue "${options.queue}"`;
    this.#options = options;
    this.#presence = new Presence(options.space, `${options.space.base}work`, settings);
  }

  get connected(): boolean {
    return this.#presence.connected;
  }

  join(hints: Hints): Promise<void> {
    return this.#presence.join(hints);
  }

  async exchange(request: Exchange): Promise<Exchanged<Item>> {
    const { space, names } = this.#options;
    const reply = await space.try(scripts.exchange, {
      ...request,
      call: space.link.receipt(request.call),
      worker: this.#presence.worker,
      names: names(),
      suspectAfter: LIVENESS.suspectAfter,
    });
    const [records, failures] = [list(reply.records), list(reply.failures)];
    const items: Item[] = [];
    list(reply.ids).forEach((id, index) => {
      const record = records[index];
      if (!record) return;
      const { name, envelope, body } = readRecord(record);
      const attempt = Number(failures[index] || 0) + 1;
      items.push({ id, token: request.call.number, name, attempt, suspect: id === reply.suspect, envelope, body });
    });
    return { refused: list(reply.refused), items, dueIn: reply.dueIn };
  }

  beat(): Promise<Heartbeat> {
    const { names, retention } = this.#options;
    return this.#presence.beat(scripts.beat, { about: { names: names() }, crash: CRASH_RULE, retention });
  }

  async cancelled(ids: readonly string[]): Promise<readonly string[]> {
    const statuses = await this.#options.space.try(scripts.status, { ids });
    return ids.filter((_, index) => statuses[index] === "cancelled");
  }

  leave(): Promise<void> {
    return this.#presence.leave(scripts.leave, {});
  }
}
