import { StoreError, UsageError } from "@scallion/kernel";
import { type Courier, detached, once, within } from "@scallion/runtime";
import postgres, { type PendingQuery, type Row, type Sql, type TransactionSql } from "postgres";
import type { PostgresOptions, SchemaSettings, Transaction } from "../options.ts";
import { connectLike, settingsFor, textOf, translate } from "./driver.ts";
import { checkFormat, checkServer, migrate } from "./migrate.ts";

const MIGRATION_TIME = 60_000;
const READ_ONLY = "25006";
/** The oid of `text`. Without it, a client that prepares nothing would spend a round trip on asking. */
const TEXT = 25;

function tooSlow(): never {
  throw new StoreError(`The migration took over ${MIGRATION_TIME} ms. Apply migrationSql() yourself`);
}

/** A way to call the schema's functions. */
export interface Caller {
  /** Calls a function that is safe to repeat as it is. */
  read<Rows extends unknown[]>(name: string, args: object): Promise<Rows>;
  /** Calls a function that uses `recall`, and gives its one row. */
  write<Reply>(name: string, args: object): Promise<Reply>;
}

export type Notified = (channel: string, payload: string) => void;

/** A server in this process, which has one connection. */
export interface InProcess {
  /** It can take longer than any call's deadline. */
  start(): Promise<unknown>;
  /** Stands in for a dedicated connection. Ending it only stops the notifications. */
  share(onNotify: Notified): Sql;
}

/** An engine's way into one schema. Each call runs one of its functions, in one round trip and one transaction. */
export class Database implements Caller {
  readonly sql: Sql;
  /** The model for the dedicated connection. */
  readonly direct: Sql;
  readonly inProcess: InProcess | undefined;
  readonly schema: string;
  readonly courier: Courier;
  /** Connects, and migrates or checks the schema, the first time that it is called. */
  readonly open: () => Promise<void>;
  readonly migrate: () => Promise<void>;
  /** The schema is known to be ready. */
  #ready = false;
  /** The client that Scallion made: `sql`, or beside a user's own, one for heartbeats. */
  readonly #own: Sql | undefined;
  #closed = false;

  constructor(
    { postgres: client, directPostgres, schema, migrate: migrates }: PostgresOptions & SchemaSettings,
    courier: Courier,
    inProcess?: InProcess,
  ) {
    const settings = settingsFor(courier.deadline);
    // A client connects at its first query. Making it now has a bad URL throw at the call.
    const connect = (url: string) => detached(() => postgres(url, settings));
    this.sql = typeof client === "string" ? connect(client) : client;
    this.direct = directPostgres ? connect(directPostgres) : this.sql;
    if (!inProcess) this.#own = typeof client === "string" ? this.sql : connectLike(client, settings);
    this.inProcess = inProcess;
    this.schema = schema;
    this.courier = courier;
    const prepare = (step: (sql: Sql, schema: string) => Promise<void>) =>
      once(async () => {
        await inProcess?.start();
        await courier.greet(this.query(checkServer));
        await courier.greet(
          this.query((sql) => step(sql, schema)),
          MIGRATION_TIME + courier.deadline,
        );
        this.#ready = true;
      });
    // A migration may outlast any query's deadline, so it gets a connection that has none.
    const migratePatiently = async () => {
      if (inProcess) return migrate(this.sql, schema);
      const sql = connectLike(this.sql, { ...settings, query_timeout: 0 });
      await within(MIGRATION_TIME, migrate(sql, schema), tooSlow).finally(() => sql.end({ timeout: 0 }));
    };
    this.migrate = prepare((sql) => checkFormat(sql, schema).catch(migratePatiently));
    this.open = migrates ? this.migrate : prepare(checkFormat);
  }

  /** One try, for the worker's loops, which do their own resending. */
  try<Rows extends unknown[]>(name: string, args: object): Promise<Rows> {
    return this.courier.try(this.#call(name, args));
  }

  /** As `try`, and it never waits for a user's pool, which the worker's own steps may have used up. */
  tryUrgently<Rows extends unknown[]>(name: string, args: object): Promise<Rows> {
    return this.courier.try(this.#call(name, args, this.#own));
  }

  async read<Rows extends unknown[]>(name: string, args: object): Promise<Rows> {
    await this.open();
    return this.courier.read(() => this.#call(name, args));
  }

  /** As `read`, for a function that gives one row. */
  async readOne<Reply>(name: string, args: object): Promise<Reply> {
    return (await this.read<[Reply]>(name, args))[0];
  }

  async write<Reply>(name: string, args: object): Promise<Reply> {
    await this.open();
    const [reply] = await this.courier.write((call) => this.#call<[Reply]>(name, { ...args, call }));
    return reply;
  }

  /** Calls on a user's transaction alone: once, and with no other connection, since the pool may have none. */
  inside(transaction: Transaction): Caller {
    const tx = transaction as TransactionSql;
    const read = async <Rows extends unknown[]>(name: string, args: object) => {
      if (!this.#ready) await this.courier.greet(this.query(() => checkFormat(tx, this.schema)));
      this.#ready = true;
      return this.courier.greet(this.#call<Rows>(name, args, tx));
    };
    return { read, write: async <Reply>(name: string, args: object) => (await read<[Reply]>(name, args))[0] };
  }

  /** Runs queries on the pool, and throws only our errors. */
  async query<T>(run: (sql: Sql) => Promise<T>): Promise<T> {
    if (this.#closed) throw new UsageError("The engine is closed");
    try {
      return await run(this.sql);
    } catch (error) {
      // After a failover, a busy connection would stay with the old primary until the end of its lifetime.
      if (Object(error).code === READ_ONLY) void this.#own?.close();
      throw translate(error);
    }
  }

  /** One query on the pool, which is cancelled at the deadline. */
  rows(build: (sql: Sql) => PendingQuery<Row[]>): Promise<string[][]> {
    return this.query((sql) => this.#send(sql, build(sql)));
  }

  ping(): Promise<unknown> {
    return this.rows((sql) => sql`select 1`);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#own?.end({ timeout: 0.1 });
  }

  async #call<Rows extends unknown[]>(name: string, args: object, sql: Sql | TransactionSql = this.sql): Promise<Rows> {
    // As text both ways, so that the JSON types of a user's own client do not touch it.
    const [fn, text] = [sql.identifier(this.schema, name), sql.typed(JSON.stringify(args), TEXT)];
    const rows = await this.query(() => this.#send(sql, sql`select reply::text from ${fn}(${text}::jsonb) reply`));
    return rows.map(([reply]) => JSON.parse(reply as string)) as Rows;
  }

  /**
   * A user's client may have no `query_timeout`. A query that was given up would then run whenever its turn came, or
   * keep for good a connection that has stopped answering.
   */
  #send(sql: Sql | TransactionSql, query: PendingQuery<Row[]>): Promise<string[][]> {
    const rows = textOf(query);
    if (sql === this.#own || this.inProcess) return rows;
    const cancel = () => query.cancel().then(() => rows);
    return within(this.courier.deadline, rows, cancel, { unref: true }) as Promise<string[][]>;
  }
}
