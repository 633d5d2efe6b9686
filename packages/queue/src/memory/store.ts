import type {
  Activity,
  DeadRecord,
  NewWork,
  Original,
  ScheduleStore,
  Shelf,
  Standing,
  Stats,
  Status,
  WorkerInfo,
} from "@scallion/runtime";
import { TOKEN_TTL } from "@scallion/runtime";
import type { Connection } from "@scallion/runtime/memory";
import type { StoreSettings } from "../options.ts";
import type { Demand, JobQuery, JobSource, Position, QueueStore, StoredJob } from "../store.ts";
import type { Ending, MemoryJob } from "./job.ts";
import type { Jobs } from "./jobs.ts";
import { MemorySchedules } from "./schedules.ts";
import { MemoryJobSource } from "./source.ts";

export class MemoryQueueStore implements QueueStore {
  readonly schedules: ScheduleStore;
  readonly #jobs: Jobs;
  readonly #connection: Connection;
  readonly #settings: StoreSettings;

  readonly shelf: Shelf = {
    read: (ids, after) => this.#readDead(ids, after),
    replay: (ids, body) => this.#call((jobs) => this.#deadAmong(ids).map((job) => jobs.replay(job, body)).length),
    delete: (ids) => this.#call((jobs) => this.#deadAmong(ids).map((job) => jobs.remove(job)).length),
  };

  readonly pins: QueueStore["pins"] = {
    listen: (holder, onEnded) => this.#connection.enrol(this.#jobs.pins.listeners, { holder, onEnded }),
    take: (holder, lease) =>
      this.#call(({ pins, byId }, now) =>
        pins.take(holder, lease, now).map((id) => {
          const ending = byId.get(id)?.ending;
          return { id, status: ending?.status ?? "missing", value: ending?.value };
        }),
      ),
    release: (_holder, ids, unheeded) =>
      this.#call((jobs) => {
        for (const job of this.#deadAmong(ids)) if (!unheeded.includes(job.id)) jobs.remove(job);
        for (const id of ids) jobs.pins.release(id);
      }),
  };

  constructor(jobs: Jobs, connection: Connection, settings: StoreSettings) {
    this.#jobs = jobs;
    this.#connection = connection;
    this.#settings = settings;
    this.schedules = new MemorySchedules(jobs, connection);
  }

  add(batch: readonly NewWork[]): Promise<ReadonlyMap<number, Original>> {
    return this.#call((jobs) => {
      const originals = batch.map((work) => jobs.add(work));
      jobs.wake();
      return new Map(originals.flatMap((original, place) => (original ? [[place, original]] : [])));
    });
  }

  retire(tokens: readonly string[]): Promise<void> {
    return this.#call((jobs, now) => {
      for (const token of tokens) jobs.tokens.shorten(token, now + TOKEN_TTL.retired);
    });
  }

  source(demand: Demand): JobSource {
    return new MemoryJobSource(this.#jobs, this.#connection, demand, this.#settings);
  }

  listen(onChange: (ids?: readonly string[]) => void): void {
    this.#connection.enrol(this.#jobs.listeners, onChange);
  }

  watch(ids: readonly string[]): Promise<readonly Standing[]> {
    return this.#call(({ byId }) => ids.map((id) => byId.get(id)?.standing ?? { status: "missing" }));
  }

  status(id: string): Promise<Status | undefined> {
    return this.#onJob(id, (job) => job.status);
  }

  info(id: string): Promise<StoredJob | undefined> {
    return this.#onJob(id, (job) => job.stored);
  }

  cancel(id: string): Promise<boolean | undefined> {
    return this.#onJob(id, (job) => this.#jobs.cancel(job));
  }

  async delete(id: string): Promise<boolean> {
    return (await this.#onJob(id, (job) => this.#jobs.remove(job) ?? true)) ?? false;
  }

  setPaused(key: string | undefined, paused: boolean): Promise<boolean> {
    return this.#call((jobs) => {
      const keys = jobs.backlog.paused;
      const changes = keys.has(key ?? "") !== paused;
      keys[paused ? "add" : "delete"](key ?? "");
      jobs.wake();
      return changes;
    });
  }

  paused(): Promise<readonly string[]> {
    return this.#call(({ backlog }) => [...backlog.paused]);
  }

  list(
    query: JobQuery,
    { id = "", score }: Position,
    limit: number,
  ): Promise<{ jobs: StoredJob[]; cursor?: Position }> {
    return this.#call(() => {
      const from = { id, score: Number(score ?? Number.NEGATIVE_INFINITY) };
      const rest = this.#matching(query)
        .map((job) => ({ job, id: job.id, score: scoreOf(job) }))
        .filter((place) => compare(place, from) > 0)
        .sort(compare);
      const last = rest.length > limit ? rest[limit - 1] : undefined;
      const jobs = rest.slice(0, limit).map(({ job }) => job.stored);
      return { jobs, cursor: last && { id: last.id, score: String(last.score) } };
    });
  }

  purge(query: JobQuery): Promise<{ removed: number }> {
    return this.#call((jobs) => ({ removed: this.#matching(query).map((job) => jobs.remove(job)).length }));
  }

  workers(): Promise<WorkerInfo[]> {
    return this.#call(({ workers }) => [...workers].map(({ info }) => info));
  }

  stats(): Promise<Partial<Stats>> {
    return this.#call(({ byId }) => {
      const stats: Partial<Stats> = {};
      for (const { status } of byId.values()) stats[status] = (stats[status] ?? 0) + 1;
      return stats;
    });
  }

  activity(): Promise<Activity> {
    return this.#call(({ totals: { completed, failed }, backlog }, now) => {
      const oldest = this.#matching({ status: "queued" }).reduce((time, { sentAt }) => Math.min(time, sentAt), now);
      return { completed, failed, oldestAge: now - oldest, waiting: backlog.names };
    });
  }

  ping(): Promise<unknown> {
    return this.#call(() => true);
  }

  close(): void {
    this.#connection.close();
  }

  #call<Reply>(transition: (jobs: Jobs, now: number) => Reply): Promise<Reply> {
    return this.#connection.call((now) => {
      this.#jobs.catchUp(now);
      return transition(this.#jobs, now);
    });
  }

  #onJob<Reply>(id: string, transition: (job: MemoryJob) => Reply): Promise<Reply | undefined> {
    return this.#call(({ byId }) => {
      const job = byId.get(id);
      return job && transition(job);
    });
  }

  #matching({ status, name, key }: JobQuery): MemoryJob[] {
    const matches = (job: MemoryJob) =>
      job.status === status && (name ?? job.name) === job.name && (key ?? job.key) === job.key;
    return [...this.#jobs.byId.values()].filter(matches);
  }

  #deadAmong(ids: readonly string[]): MemoryJob[] {
    return [...new Set(ids)].flatMap((id) => this.#jobs.byId.get(id) ?? []).filter((job) => this.#jobs.dead.has(job));
  }

  async *#readDead(ids: readonly string[] | undefined, after = 0): AsyncIterable<readonly DeadRecord[]> {
    const records = await this.#call(({ dead }) => (ids ? this.#deadAmong(ids) : [...dead]).map(toDeadRecord));
    yield records.filter(({ cursor }) => cursor > after).sort((a, b) => a.cursor - b.cursor);
  }
}

/** Its place in the list for its status: the latest to have ended, the soonest to be due or the first in the queue. */
const scoreOf = ({ ending, dueAt, rank }: MemoryJob): number => (ending ? -ending.number : (dueAt ?? rank));

type Place = { readonly score: number; readonly id: string };
const compare = (a: Place, b: Place) => a.score - b.score || Number(a.id > b.id) - Number(a.id < b.id);

function toDeadRecord({ id, name, key, attempts, envelope, body, ending }: MemoryJob): DeadRecord & { cursor: number } {
  const { value: error, at: failedAt, number: cursor } = ending as Ending;
  return {
    id,
    name,
    key,
    error,
    failedAt,
    cursor,
    attempt: attempts,
    input: (serializer) => serializer.decode(body, "the input"),
    open: (serializer) => serializer.decodeEnvelope(envelope),
  };
}
