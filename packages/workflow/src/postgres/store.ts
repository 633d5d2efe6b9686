import { type Logger, UsageError } from "@scallion/kernel";
import {
  type Activity,
  type DeadRecord,
  LIVENESS,
  type Server,
  type Shelf,
  type Standing,
  type Stats,
  type Status,
  type WorkerInfo,
  type WorkSettings,
  within,
} from "@scallion/runtime";
import type { Pause } from "../operating.ts";
import type { Transaction } from "../options.ts";
import type { OutboxStore } from "../outbox/store.ts";
import type {
  Delivery,
  Demand,
  ReplayVerdict,
  RunQuery,
  RunSource,
  StoredRun,
  StoredSteps,
  Triggered,
  TriggerName,
  WorkflowStore,
  Writes,
} from "../store.ts";
import type { Database } from "./database.ts";
import { Notifier } from "./notifier.ts";
import { outboxOf } from "./outbox.ts";
import { toNewRow } from "./rows.ts";
import { PostgresServer } from "./server.ts";
import { Session } from "./session.ts";
import { PostgresSource } from "./source.ts";
import { type Cancelled, PostgresWrites } from "./writes.ts";

type DeadRow = Omit<DeadRecord, "open" | "input"> & { body: string; envelope: string; cursor: number };
type RunState = Omit<Standing, "status"> & { status?: Status };

/** What the last notifications get to leave before the connections close. */
const NOTIFY_TIME = 250;

export class PostgresStore extends PostgresWrites implements WorkflowStore {
  readonly outbox: OutboxStore;
  readonly server: Server;
  readonly #database: Database;
  readonly #session: Session;
  readonly #notifier: Notifier;

  readonly shelf: Shelf = {
    read: (ids, after) => this.#readDead(ids, after),
    replay: (ids, body) =>
      this.#database
        .write<number>("clear_dead", { ids, body, replay: true })
        .finally(() => this.#notifier.tell("work")),
    delete: (ids) => this.#database.write("clear_dead", { ids, replay: false }),
  };

  constructor(database: Database, logger: Logger) {
    const notifier = new Notifier(database);
    super(database, notifier);
    this.#database = database;
    this.#session = new Session(database, logger);
    this.#notifier = notifier;
    this.outbox = outboxOf(database, this.#session, notifier);
    this.server = new PostgresServer(database, this.#session);
  }

  migrate(): Promise<void> {
    return this.#database.migrate();
  }

  inside(tx: Transaction): Writes {
    return new PostgresWrites(this.#database.inside(tx));
  }

  source(demand: Demand, settings: WorkSettings): RunSource {
    return new PostgresSource(
      { database: this.#database, session: this.#session, notifier: this.#notifier, demand },
      settings,
    );
  }

  listen(onChange: (ids?: readonly string[]) => void): void {
    void this.#session.join({ changed: onChange });
  }

  async watch(ids: readonly string[]): Promise<readonly Standing[]> {
    const rows = await this.#database.read<RunState[]>("read_runs", { ids, values: true });
    return rows.map(({ status, ...rest }) => {
      const ended = status === "completed" || status === "failed" || status === "cancelled" || status === "expired";
      return { ...rest, status: ended ? status : status ? "open" : "missing" };
    });
  }

  async status(id: string): Promise<Status | undefined> {
    return (await this.#database.readOne<RunState>("read_runs", { ids: [id], values: false })).status;
  }

  info(id: string): Promise<StoredRun | undefined> {
    return this.#database.readOne("describe_runs", { ids: [id] });
  }

  list(query: RunQuery): Promise<readonly StoredRun[]> {
    return this.#database.read<StoredRun[]>("list_runs", query);
  }

  steps(id: string): Promise<StoredSteps | undefined> {
    return this.#database.readOne("read_steps", { id });
  }

  async delete(id: string): Promise<boolean> {
    const reply = await this.#database.write<Cancelled & { verdict: "deleted" | "missing" | "undoable" }>(
      "delete_run",
      { id },
    );
    if (reply.verdict === "undoable")
      throw new UsageError(`The run "${id}" has steps to undo. Cancel it, and delete it once it has ended`);
    this.announce(reply);
    return reply.verdict === "deleted";
  }

  replay(id: string, from: string | undefined, body: string | undefined): Promise<ReplayVerdict> {
    return this.#database
      .write<ReplayVerdict>("replay_run", { id, from, body })
      .finally(() => this.#notifier.tell("work"));
  }

  setPaused(pause: Pause, paused: boolean): Promise<boolean> {
    return this.#database.write<boolean>("set_paused", { ...pause, paused }).finally(() => this.#notifier.tell("work"));
  }

  pauses(): Promise<readonly Pause[]> {
    return this.#database.read<Pause[]>("read_pauses", {});
  }

  sift(query: object): Promise<{ ids: string[]; after?: string }> {
    return this.#database.readOne("sift_runs", query);
  }

  async purge(ids: readonly string[], statuses: readonly Status[]): Promise<number> {
    const reply = await this.#database.write<Cancelled & { removed: number }>("purge_runs", { ids, statuses });
    this.announce(reply);
    return reply.removed;
  }

  activity(): Promise<Activity> {
    return this.#database.readOne("read_activity", {});
  }

  async takeNudges(): Promise<{ any: boolean; lookAgain: boolean }> {
    const reply = await this.#database.readOne<Cancelled & { done: number; lookAgain: boolean }>("take_nudges", {});
    this.announce(reply);
    if (reply.done > 0) this.#notifier.tell("work");
    return { any: reply.done > 0, lookAgain: reply.lookAgain };
  }

  deliveries(triggers: readonly TriggerName[]): Promise<readonly Delivery[]> {
    return this.#database.read<Delivery[]>("read_deliveries", { triggers });
  }

  async deliver(triggered: readonly Triggered[]): Promise<void> {
    const deliveries = triggered.map((each) => ({ ...each, run: each.run && toNewRow(each.run) }));
    if (await this.#database.readOne("deliver", { deliveries })) this.#notifier.tell("work");
  }

  removeTriggers(workflow: string): Promise<boolean> {
    return this.#database.write("remove_triggers", { workflow });
  }

  async *sweep({ retention, deadLetterRetention }: Parameters<WorkflowStore["sweep"]>[0]): AsyncIterable<void> {
    const ask = <Reply>(name: string, args: object) => this.#database.readOne<Reply>(name, args);
    while (deadLetterRetention && (await ask("sweep_runs", { retention: deadLetterRetention, dead: true }))) yield;
    if (!retention) return;
    while (await ask("sweep_runs", { retention, dead: false })) yield;
    const horizon = await ask<number | null>("event_horizon", { retention });
    for (let after: number | null = 0; horizon !== null && after !== null; yield)
      after = await ask("sweep_events", { horizon, after });
  }

  async workers(): Promise<WorkerInfo[]> {
    const rows = await this.#database.read<Array<Omit<WorkerInfo, "seenAt"> & { seenAt: number }>>("read_workers", {
      rules: LIVENESS,
    });
    return rows.map((row) => ({ ...row, seenAt: new Date(row.seenAt) }));
  }

  stats(): Promise<Partial<Stats>> {
    return this.#database.readOne("count_runs", {});
  }

  ping(): Promise<unknown> {
    return this.#database.ping();
  }

  async close(): Promise<void> {
    await within(NOTIFY_TIME, this.#notifier.idle(), () => {});
    await Promise.all([this.#session.close(), this.#database.close()]);
  }

  async *#readDead(ids: readonly string[] | undefined, after = 0): AsyncIterable<readonly DeadRecord[]> {
    for (let cursor: number | undefined = after; cursor !== undefined; ) {
      const rows: DeadRow[] = await this.#database.read("read_dead", { ids, cursor });
      yield rows.map((row) => ({
        ...row,
        input: (serializer) => serializer.decode(row.body, "the input"),
        open: (serializer) => serializer.decodeEnvelope(row.envelope),
      }));
      cursor = ids ? undefined : rows.at(-1)?.cursor;
    }
  }
}
