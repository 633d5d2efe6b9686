import { hashTag, type Link, list, Space } from "@scallion/redis";
import type { DeadRecord, Shelf, Source, Standing, Stats, Status, WorkSettings } from "@scallion/runtime";
import type { NewJob, QueueStore } from "../store.ts";
import { readRecord, writeRecord } from "./record.ts";
import { type Letter, scripts } from "./scripts.ts";
import { JobSource } from "./source.ts";

const FORMAT = { format: 1, oldestReader: 1 };

export interface RedisQueueOptions {
  readonly prefix: string;
  readonly name: string;
  readonly retention: number;
}

export class RedisQueueStore implements QueueStore {
  readonly #space: Space;
  readonly #options: RedisQueueOptions;

  readonly shelf: Shelf = {
    read: (ids) => this.#space.readShelf(scripts.readDead, ids, toDeadRecord),
    replay: (ids) => this.#space.write(scripts.clearDead, { ids, replay: true }),
    delete: (ids) => this.#space.write(scripts.clearDead, { ids, replay: false }),
  };

  constructor(link: Link, options: RedisQueueOptions) {
    this.#space = Space.at(link, `${options.prefix}:queue:${hashTag(options.name)}:`, FORMAT);
    this.#options = options;
  }

  async add(jobs: readonly NewJob[]): Promise<ReadonlyMap<number, string>> {
    const special: Record<number, { delay: number }> = {};
    const payloads: string[] = [];
    jobs.forEach((job, place) => {
      const { delay = 0 } = job.options;
      if (job.customId || delay > 0) special[place] = { delay };
      payloads.push(job.id, writeRecord(job));
    });
    return new Map(list(await this.#space.write(scripts.enqueue, { special }, payloads)));
  }

  source(names: () => readonly string[], settings: WorkSettings): Source {
    const { name, retention } = this.#options;
    return new JobSource({ space: this.#space, queue: name, retention, names }, settings);
  }

  listen(onEnded: (ids?: readonly string[]) => void): void {
    const { link, base } = this.#space;
    void link.subscriber.subscribe(`${base}ended`, (message) => onEnded(message?.split("\0")));
  }

  watch(ids: readonly string[]): Promise<readonly Standing[]> {
    return this.#space.read(scripts.watch, { ids });
  }

  async status(id: string): Promise<Status | undefined> {
    const [status] = await this.#space.read(scripts.status, { ids: [id] });
    return status || undefined;
  }

  async cancel(id: string): Promise<boolean | undefined> {
    const verdict = await this.#space.write(scripts.cancel, { id });
    return verdict === "missing" ? undefined : verdict === "cancelled";
  }

  stats(): Promise<Partial<Stats>> {
    return this.#space.read(scripts.stats, {});
  }

  ping(): Promise<unknown> {
    return this.#space.link.ping();
  }

  close(): void {
    this.#space.link.close();
  }
}

function toDeadRecord({ record, ...letter }: Letter): DeadRecord {
  const { name, envelope, body } = readRecord(record);
  return { ...letter, name, body, open: (serializer) => serializer.decodeEnvelope(envelope) };
}
