import type { Logger } from "@scallion/kernel";
import { newId, pauseAfter, within } from "@scallion/runtime";
import type { Sql } from "postgres";
import type { Database } from "./database.ts";
import { connectLike, settingsFor } from "./driver.ts";
import { channelOf, type Topic } from "./notifier.ts";

/** Called with each notification's subjects, and with none on each connection, when some may have been missed. */
export type Listener = (subjects?: readonly string[]) => void;

const PROBE_TIME = 2000;

/**
 * The dedicated connection: it carries notifications, and holds an advisory lock for each worker, as its sign of
 * life. Neither works through a transaction pooler, so locks are taken only once a notification has come through.
 */
export class Session {
  readonly #database: Database;
  readonly #logger: Logger;
  readonly #listeners = new Map<string, Set<Listener>>();
  readonly #workers = new Set<string>();
  #sql: Sql | undefined;
  #state: "down" | "pooled" | "direct" | "closed" = "down";
  #syncing: Promise<void> = Promise.resolve();
  #warned = false;

  constructor(database: Database, logger: Logger) {
    this.#database = database;
    this.#logger = logger;
  }

  get connected(): boolean {
    return this.#state === "direct";
  }

  /** Adds listeners, and the lock of `worker` if there is one. Gives the way to take them off again. */
  async join(listeners: Partial<Record<Topic, Listener>>, worker?: string): Promise<() => Promise<void>> {
    const entries = Object.entries(listeners).map(
      ([topic, listener]) => [channelOf(this.#database.schema, topic as Topic), listener] as const,
    );
    for (const [channel, listener] of entries) this.#listenersOf(channel).add(listener);
    if (worker) this.#workers.add(worker);
    await this.#sync();
    return async () => {
      for (const [channel, listener] of entries) this.#listenersOf(channel).delete(listener);
      if (!worker || !this.#workers.delete(worker) || !this.#sql || !this.connected) return;
      const unlock = this.#sql`select pg_advisory_unlock_shared(hashtextextended(${worker}, 0))`;
      await this.#database.courier.try(unlock).catch(() => {});
    };
  }

  /** Replaces a connection whose locks the server does not see. */
  reconnect(): void {
    if (this.#state === "direct" || this.#state === "pooled") this.#lose(this.#sql);
  }

  async close(): Promise<void> {
    this.#state = "closed";
    await this.#sql?.end({ timeout: 0 });
  }

  #listenersOf(channel: string): Set<Listener> {
    if (!this.#listeners.has(channel)) this.#listeners.set(channel, new Set());
    return this.#listeners.get(channel) as Set<Listener>;
  }

  /** Brings the connection in line with what is wanted of it. If that fails, it goes on trying by itself. */
  #sync(): Promise<void> {
    this.#syncing = this.#syncing.then(async () => {
      if (this.#state === "closed") return;
      this.#sql ??= this.#connect();
      const sql = this.#sql;
      await this.#database.courier.try(this.#establish(sql)).catch(() => this.#lose(sql));
    });
    return this.#syncing;
  }

  async #establish(sql: Sql): Promise<void> {
    const direct = this.connected || (this.#state === "down" && (await this.#probe(sql)));
    // It is idle by design, and to lose it is to seem dead.
    if (direct) await sql`set idle_session_timeout = 0`;
    // Through a pooler, a LISTEN would stay on a connection that others go on to use.
    const channels = direct ? [...this.#listeners.keys()] : [];
    await Promise.all(channels.map((channel) => sql`listen ${sql.identifier(channel)}`));
    for (const worker of direct ? this.#workers : []) {
      // Shared, or a lock that the server still holds for a lost connection would block it. Locks also stack.
      await sql`
        select pg_advisory_lock_shared(key) from hashtextextended(${worker}, 0) key
        where not exists (
          select from pg_locks where pid = pg_backend_pid() and locktype = 'advisory' and (classid::bigint << 32 | objid::bigint) = key
        )`;
    }
    if (this.#sql !== sql || this.#state === "closed") return;
    this.#state = direct ? "direct" : "pooled";
    for (const channel of channels) this.#tell(channel);
  }

  async #probe(sql: Sql): Promise<boolean> {
    // A channel of its own, so that nothing more is ever sent to a pooled connection that is left listening.
    const nonce = newId();
    const channel = `scallion_probe_${nonce}`;
    let listener!: Listener;
    const heard = new Promise<boolean>((resolve) => {
      listener = (subjects) => subjects?.includes(nonce) && resolve(true);
    });
    this.#listenersOf(channel).add(listener);
    try {
      await sql`listen ${sql.identifier(channel)}`;
      await this.#database.rows((other) => other`select pg_notify(${channel}, ${JSON.stringify([nonce])})`);
      if (await within(PROBE_TIME, heard, () => false)) return true;
    } finally {
      this.#listeners.delete(channel);
    }
    if (!this.#warned && this.#sql === sql && this.#state !== "closed") {
      this.#warned = true;
      this.#logger.warn(
        "Postgres notifications do not arrive, as behind a transaction pooler. Work is polled for, and a crash takes 60 s to notice. Set directPostgres",
      );
    }
    return false;
  }

  #connect(): Sql {
    const { direct, inProcess, courier } = this.#database;
    const onnotify = (channel: string, payload: string) => this.#tell(channel, parseSubjects(payload));
    if (inProcess) return inProcess.share(onnotify);
    const sql: Sql = connectLike(direct, {
      ...settingsFor(courier.deadline),
      idle_timeout: 0,
      max_lifetime: null,
      query_timeout: 0,
      onclose: () => this.#lose(sql),
      onnotify,
    });
    return sql;
  }

  #lose(sql: Sql | undefined): void {
    if (this.#sql !== sql || this.#state === "closed") return;
    this.#sql = undefined;
    this.#state = "down";
    void sql?.end({ timeout: 0 });
    void pauseAfter(4).then(() => this.#sync());
  }

  #tell(channel: string, subjects?: readonly string[]): void {
    for (const listener of this.#listenersOf(channel)) listener(subjects);
  }
}

/** Anyone may send on a channel. What is not ours still counts as a hint. */
function parseSubjects(payload: string): readonly string[] | undefined {
  if (payload === "") return undefined;
  try {
    const subjects: unknown = JSON.parse(payload);
    return Array.isArray(subjects) ? subjects : undefined;
  } catch {
    return undefined;
  }
}
