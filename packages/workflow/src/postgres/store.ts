import type { Logger } from "@scallion/kernel";
import {
  type DeadRecord,
  type Shelf,
  type Standing,
  type Stats,
  type Status,
  type WorkSettings,
  within,
} from "@scallion/runtime";
import type { NewEvent, NewRun, RunSource, WorkflowStore } from "../store.ts";
import type { Database } from "./database.ts";
import { Notifier } from "./notifier.ts";
import { toNewRow } from "./rows.ts";
import { Session } from "./session.ts";
import { PostgresSource } from "./source.ts";

interface Cancelled {
  verdict: "cancelled" | "ended" | "missing";
  ids?: string[];
  workers?: string[] | null;
}

type DeadRow = Omit<DeadRecord, "open"> & { envelope: string; cursor: number };
type RunState = { status: Status | null; value: string };

/** What the last notifications get to leave before the connections close. */
const NOTIFY_TIME = 250;

export class PostgresStore implements WorkflowStore {
  readonly #database: Database;
  readonly #session: Session;
  readonly #notifier: Notifier;

  readonly shelf: Shelf = {
    read: (ids) => this.#readDead(ids),
    replay: (ids) =>
      this.#database.write<number>("clear_dead", { ids, replay: true }).finally(() => this.#notifier.tell("work")),
    delete: (ids) => this.#database.write("clear_dead", { ids, replay: false }),
  };

  constructor(database: Database, logger: Logger) {
    this.#database = database;
    this.#session = new Session(database, logger);
    this.#notifier = new Notifier(database);
  }

  migrate(): Promise<void> {
    return this.#database.open();
  }

  async add(runs: readonly NewRun[]): Promise<ReadonlyMap<number, string>> {
    const taken = await this.#database.write<Array<[number, string]>>("start_runs", { runs: runs.map(toNewRow) });
    this.#notifier.tell("work");
    return new Map(taken);
  }

  async emit(events: readonly NewEvent[]): Promise<void> {
    if (await this.#database.write<boolean>("emit_events", { events })) this.#notifier.tell("work");
  }

  source(names: () => readonly string[], settings: WorkSettings): RunSource {
    return new PostgresSource(
      { database: this.#database, session: this.#session, notifier: this.#notifier, names },
      settings,
    );
  }

  listen(onEnded: (ids?: readonly string[]) => void): void {
    void this.#session.join({ ended: onEnded });
  }

  async watch(ids: readonly string[]): Promise<readonly Standing[]> {
    const rows = await this.#database.read<RunState[]>("read_runs", { ids, values: true });
    return rows.map(({ status, value }) => {
      if (status === "completed" || status === "failed" || status === "cancelled") return { status, value };
      return { status: status ? "open" : "missing" };
    });
  }

  async status(id: string): Promise<Status | undefined> {
    const [{ status }] = await this.#database.read<[RunState]>("read_runs", { ids: [id], values: false });
    return status ?? undefined;
  }

  async cancel(id: string): Promise<boolean | undefined> {
    const { verdict, ids = [], workers } = await this.#database.write<Cancelled>("cancel_run", { id });
    this.#notifier.tell("loss", workers ?? []);
    this.#notifier.tell("ended", ids);
    // Its parent may be due now.
    if (verdict === "cancelled") this.#notifier.tell("work");
    return verdict === "missing" ? undefined : verdict === "cancelled";
  }

  async stats(): Promise<Partial<Stats>> {
    const [counts] = await this.#database.read<[Partial<Stats>]>("count_runs", {});
    return counts;
  }

  ping(): Promise<unknown> {
    return this.#database.ping();
  }

  async close(): Promise<void> {
    await within(NOTIFY_TIME, this.#notifier.idle(), () => {});
    await Promise.all([this.#session.close(), this.#database.close()]);
  }

  async *#readDead(ids: readonly string[] | undefined): AsyncIterable<readonly DeadRecord[]> {
    for (let cursor: number | undefined = 0; cursor !== undefined; ) {
      const rows: DeadRow[] = await this.#database.read("read_dead", { ids, cursor });
      yield rows.map((row) => ({ ...row, open: (serializer) => serializer.decodeEnvelope(row.envelope) }));
      cursor = ids ? undefined : rows.at(-1)?.cursor;
    }
  }
}
