import { type Link, list, Space, toWorkerInfo } from "@scallion/redis";
import {
  type Activity,
  type DeadRecord,
  LIVENESS,
  type NewWork,
  type Original,
  type ScheduleStore,
  type Shelf,
  type Standing,
  type Stats,
  type Status,
  TOKEN_TTL,
  type WorkerInfo,
  type WorkSettings,
} from "@scallion/runtime";
import type { StoreSettings } from "../options.ts";
import type { Demand, JobQuery, JobSource, Position, QueueStore, StoredJob } from "../store.ts";
import { toArguments } from "./new-jobs.ts";
import { readRecord } from "./record.ts";
import { RedisSchedules } from "./schedules.ts";
import { type Described, type Letter, scripts } from "./scripts.ts";
import { baseOf, FORMAT, RedisServer } from "./server.ts";
import { RedisJobSource } from "./source.ts";

export class RedisQueueStore implements QueueStore {
  readonly schedules: ScheduleStore;
  readonly server: RedisServer;
  readonly #space: Space;
  readonly #options: StoreSettings;

  readonly shelf: Shelf = {
    read: (ids, after) => this.#space.readShelf(scripts.readDead, ids, toDeadRecord, after),
    replay: (ids, body) => this.#space.write(scripts.clearDead, { ids, replay: true, body }),
    delete: (ids) => this.#space.write(scripts.clearDead, { ids, replay: false }),
  };

  readonly pins: QueueStore["pins"] = {
    listen: (holder, onEnded) => void this.#space.link.subscribe(`${this.#space.base}arrivals:${holder}`, onEnded),
    take: async (holder, lease) => list(await this.#space.read(scripts.takePins, { holder, lease })),
    release: async (holder, ids, unheeded) =>
      void (await this.#space.read(scripts.releasePins, { holder, ids, unheeded })),
  };

  constructor(link: Link, options: StoreSettings) {
    this.#space = Space.at(link, baseOf(options.prefix, options.name), FORMAT);
    this.#options = options;
    this.server = new RedisServer(link, options.prefix, options.name);
    this.schedules = new RedisSchedules(this.#space, this.server);
  }

  async add(jobs: readonly NewWork[]): Promise<ReadonlyMap<number, Original>> {
    await this.#space.open();
    const { placements, payloads } = toArguments(jobs, this.#space.link.now);
    const duplicates = list(
      await (placements.length === 0
        ? this.#space.write(scripts.enqueuePlain, {}, payloads)
        : this.#space.write(scripts.enqueue, { placements, tokenTtl: TOKEN_TTL.guarding }, payloads)),
    );
    await this.server.enlist();
    return new Map(duplicates.map(([place, id, name]) => [place, { id, name }]));
  }

  retire(tokens: readonly string[]): Promise<void> {
    return this.#space.retire(tokens);
  }

  source(demand: Demand, settings: WorkSettings): JobSource {
    const { name, retention, deadLetterRetention } = this.#options;
    return new RedisJobSource(
      {
        ...demand,
        space: this.#space,
        server: this.server,
        queue: name,
        retention: { ended: retention, dead: deadLetterRetention },
      },
      settings,
    );
  }

  listen(onChange: (ids?: readonly string[]) => void): void {
    const { link, base } = this.#space;
    void link.subscribe(`${base}changed`, (message) => onChange(message?.split("\0")));
  }

  watch(ids: readonly string[]): Promise<readonly Standing[]> {
    return this.#space.read(scripts.watch, { ids });
  }

  async status(id: string): Promise<Status | undefined> {
    return (await this.#space.read(scripts.status, { id })) || undefined;
  }

  async info(id: string): Promise<StoredJob | undefined> {
    const described = await this.#space.read(scripts.info, { id });
    return described ? toStoredJob(described) : undefined;
  }

  async cancel(id: string): Promise<boolean | undefined> {
    const verdict = await this.#space.write(scripts.cancel, { id, remove: false });
    return verdict === "missing" ? undefined : verdict === "cancelled";
  }

  async delete(id: string): Promise<boolean> {
    return (await this.#space.write(scripts.cancel, { id, remove: true })) !== "missing";
  }

  setPaused(key: string | undefined, paused: boolean): Promise<boolean> {
    return this.#space.write(scripts.pause, { key: key ?? "", paused });
  }

  async paused(): Promise<readonly string[]> {
    return [...new Set(await this.#space.link.scan("sscan", `${this.#space.base}paused`))];
  }

  async list(query: JobQuery, cursor: Position, limit: number): Promise<{ jobs: StoredJob[]; cursor?: Position }> {
    const page = await this.#space.read(scripts.list, { ...query, cursor, limit });
    return { ...page, jobs: list(page.jobs).map(toStoredJob) };
  }

  purge(query: JobQuery, cursor: Position): Promise<{ removed: number; cursor?: Position }> {
    return this.#space.write(scripts.purge, { ...query, cursor });
  }

  async workers(): Promise<WorkerInfo[]> {
    return list(await this.#space.read(scripts.workers, { rules: LIVENESS })).map(toWorkerInfo);
  }

  async stats(): Promise<Partial<Stats>> {
    return (await this.#space.read(scripts.stats, {})) || this.stats();
  }

  async activity(): Promise<Activity> {
    const activity = await this.#space.read(scripts.activity, {});
    return { ...activity, waiting: list(activity.waiting) };
  }

  ping(): Promise<unknown> {
    return this.#space.link.ping();
  }

  close(): void {
    this.#space.link.close();
  }
}

function toDeadRecord({ record, ...letter }: Letter & { cursor: number }): DeadRecord {
  const { name, key, envelope, body } = readRecord(record);
  return {
    ...letter,
    name,
    key,
    input: (serializer) => serializer.decode(body, "the input"),
    open: (serializer) => serializer.decodeEnvelope(envelope),
  };
}

function toStoredJob({ record, errors, ...rest }: Described): StoredJob {
  const failures = [...errors.matchAll(/(\d+):(\d+):([^\0]*)/g)].map(([, attempt, at, error = ""]) => ({
    attempt: Number(attempt),
    at: Number(at),
    error,
  }));
  return { ...rest, ...readRecord(record), failures };
}
