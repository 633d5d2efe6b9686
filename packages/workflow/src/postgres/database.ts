import { StoreError, UsageError } from "@scallion/kernel";
import { type Courier, detached, once, within } from "@scallion/runtime";
import postgres, { type PendingQuery, type Row, type Sql, type TransactionSql } from "postgres";
import type { PostgresOptions, SchemaSettings, Transaction } from "../options.ts";
import { connectLike, settingsFor, textOf, translate } from "./driver.ts";
import { checkFormat, checkServer, migrate } from "./migrate.ts";
import { Statements } from "./statements.ts";

const MIGRATION_TIME = 60_000;
const READ_ONLY = "25006";
/** The oid of `text`. Without it, a client that prepares nothing would spend a round trip on asking. */
const TEXT = 25;
/** Unless the client prepares nothing. */
const PREPARED = { prepare: true };

function tooSlow(): never {
  throw new StoreError(`The migration took over ${MIGRATION_TIME} ms. Apply migrationSql() yourself`);
}

/** A way to call the schema's functions. */
export interface Caller {
  /** Calls a function that is safe to repeat as it is. */
  read<Rows extends unknown[]>(name: string, args: object): Promise<Rows>;
  /** Calls a function that uses `recall`, and gives its one row. */
  write<Reply>(name: string, args: object): Promise<Reply>;
  /** The same for one that says whether it `rang`, so that a worker wakes while the commit goes to the disk. */
  writeAndWake<Reply>(name: string, args: object): Promise<Reply>;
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
  readonly #statements: Statements;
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
    this.#statements = new Statements(schema);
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
    return this.courier.try(this.#call(this.#statements.select(name), args));
  }

  /** As `try`, and it never waits for a user's pool, which the worker's own steps may have used up. */
  tryUrgently<Rows extends unknown[]>(name: string, args: object): Promise<Rows> {
    return this.courier.try(this.#call(this.#statements.select(name), args, this.#own));
  }

  async read<Rows extends unknown[]>(name: string, args: object): Promise<Rows> {
    await this.open();
    return this.courier.read(() => this.#call(this.#statements.select(name), args));
  }

  /** As `read`, for a function that gives one row. */
  async readOne<Reply>(name: string, args: object): Promise<Reply> {
    return (await this.read<[Reply]>(name, args))[0];
  }

  write<Reply>(name: string, args: object): Promise<Reply> {
    return this.#write(this.#statements.select(name), args);
  }

  writeAndWake<Reply>(name: string, args: object): Promise<Reply> {
    return this.#write(this.#statements.wakeThenFlush(name), args);
  }

  /** Calls on a user's transaction alone: once, and with no other connection, since the pool may have none. */
  inside(transaction: Transaction): Caller {
    const tx = transaction as TransactionSql;
    const read = async <Rows extends unknown[]>(name: string, args: object) => {
      if (!this.#ready) await this.courier.greet(this.query(() => checkFormat(tx, this.schema)));
      this.#ready = true;
      return this.courier.greet(this.#call<Rows>(this.#statements.select(name), args, tx));
    };
    const write = async <Reply>(name: string, args: object) => (await read<[Reply]>(name, args))[0];
    return { read, write, writeAndWake: write };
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

  async #write<Reply>(statement: string, args: object): Promise<Reply> {
    if (!this.#ready) await this.open();
    const [reply] = await this.courier.write((call) => this.#call<[Reply]>(statement, { ...args, call }));
    return reply;
  }

  async #call<Rows extends unknown[]>(
    statement: string,
    args: object,
    sql: Sql | TransactionSql = this.sql,
  ): Promise<Rows> {
    // As text, so that the JSON types of a user's own client do not touch it.
    const query = sql.unsafe<Row[]>(statement, [sql.typed(JSON.stringify(args), TEXT)], PREPARED);
    const rows = await this.query(() => this.#send(sql, query));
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
