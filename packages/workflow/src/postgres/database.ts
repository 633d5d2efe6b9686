import { StoreError, UsageError } from "@scallion/kernel";
import { type Courier, detached, Interruption, once } from "@scallion/runtime";
import postgres, { type Sql } from "postgres";
import { migrate } from "./migrate.ts";

/** SQLSTATEs that pass: lost connections, deadlocks, too many clients, shutdowns, timeouts and a demoted primary. */
const PASSING = /^(08|40|53300|57|55P03|25006)/;
const MIGRATION_TIME = 60_000;

/** An engine's way into one schema. Each call runs one of its functions, in one round trip and one transaction. */
export class Database {
  readonly sql: Sql;
  readonly schema: string;
  readonly courier: Courier;
  /** Connects and migrates, the first time that it is called. */
  readonly open: () => Promise<void>;
  readonly #owned: boolean;
  #closed = false;

  constructor(client: string | Sql, schema: string, courier: Courier) {
    const seconds = courier.deadline / 1000;
    const settings = {
      connect_timeout: seconds,
      query_timeout: seconds,
      idle_timeout: 60,
      backoff: 0.1,
      fetch_types: false,
      onnotice: () => {},
    };
    this.#owned = typeof client === "string";
    this.sql = typeof client === "string" ? detached(() => postgres(client, settings)) : client;
    this.schema = schema;
    this.courier = courier;
    this.open = once(async () => {
      await courier.greet(this.ping());
      await courier.greet(
        this.query((sql) => migrate(sql, schema)),
        Math.max(MIGRATION_TIME, courier.deadline),
      );
    });
  }

  /** One try, for the worker's loops, which do their own resending. */
  try<Rows extends unknown[]>(name: string, args: object): Promise<Rows> {
    return this.courier.try(this.#call(name, args));
  }

  /** Calls a function that is safe to repeat as it is. */
  async read<Rows extends unknown[]>(name: string, args: object): Promise<Rows> {
    await this.open();
    return this.courier.read(() => this.#call(name, args));
  }

  /** Calls a function that uses `recall`, and gives its one row. */
  async write<Reply>(name: string, args: object): Promise<Reply> {
    await this.open();
    const [reply] = await this.courier.write((call) => this.#call<[Reply]>(name, { ...args, call }));
    return reply;
  }

  /** Turns the driver's errors, which hold the parameters, into ours. */
  async query<T>(run: (sql: Sql) => Promise<T>): Promise<T> {
    if (this.#closed) throw new UsageError("The engine is closed");
    try {
      return await run(this.sql);
    } catch (error) {
      if (error instanceof StoreError) throw error;
      const { name, code = "", message } = error as Error & { code?: string };
      if (name !== "PostgresError") throw new Interruption(`Cannot reach Postgres: ${message || code}`);
      throw new (PASSING.test(code) ? Interruption : StoreError)(`Postgres refused the call: ${message} (${code})`);
    }
  }

  ping(): Promise<unknown> {
    return this.query((sql) => sql`select 1`);
  }

  async close(): Promise<void> {
    this.#closed = true;
    if (this.#owned) await this.sql.end({ timeout: 0.1 });
  }

  async #call<Rows extends unknown[]>(name: string, args: object): Promise<Rows> {
    // As text both ways, so that neither the types nor the transforms of a user's own client touch it.
    const rows = await this.query((sql) =>
      sql`select reply::text from ${sql.identifier(this.schema, name)}(${JSON.stringify(args)}::text::jsonb) reply`.raw(),
    );
    return rows.map(([reply]) => JSON.parse(String(reply))) as Rows;
  }
}
