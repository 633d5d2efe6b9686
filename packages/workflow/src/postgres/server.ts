import { StoreError } from "@scallion/kernel";
import { type Check, checksOf, type Server } from "@scallion/runtime";
import type { Sql } from "postgres";
import type { Database } from "./database.ts";
import { textOf } from "./driver.ts";
import { checkFormat, checkServer } from "./migrate.ts";
import type { Session } from "./session.ts";

/** The database that a schema is in. Nothing here opens or migrates a schema. */
export class PostgresServer implements Server {
  readonly #database: Database;
  readonly #session: Session;

  constructor(database: Database, session: Session) {
    this.#database = database;
    this.#session = session;
  }

  async sources(): Promise<string[]> {
    const rows = await this.#ask((sql) =>
      textOf(sql`
        select schemaname from pg_tables
        where tablename = 'scallion_format' and has_schema_privilege(schemaname, 'usage') order by 1
      `),
    );
    return rows.flat();
  }

  async examine(): Promise<Check[]> {
    const { ok, warn, fail } = checksOf("Postgres");
    const [[version = "", fsync, commit, readOnly] = []] = await this.#ask((sql) =>
      textOf(sql`
        select current_setting('server_version'), current_setting('fsync'), current_setting('synchronous_commit'),
          current_setting('transaction_read_only')
      `),
    );
    const unfit = await this.#refusal(checkServer);
    await this.#session.join({});
    return [
      unfit ? fail("version", unfit) : ok("version", version),
      readOnly === "on" ? fail("role", "read-only, as a replica is", "Connect to the primary") : ok("role", "primary"),
      fsync === "off" || commit === "off"
        ? warn(
            "persistence",
            `fsync is ${fsync} and synchronous_commit is ${commit}, so a crash loses work`,
            "Turn both on",
          )
        : ok("persistence", "each commit reaches the disk"),
      this.#session.connected
        ? ok("pooler", "notifications and session locks work")
        : warn(
            "pooler",
            "behind a transaction pooler, work is polled for and a crash takes 60 s to notice",
            "Give the workers directPostgres",
          ),
    ];
  }

  async examineSource(name: string): Promise<Check[]> {
    const { ok, warn, fail } = checksOf(`schema ${name}`);
    const tables = await this.#ask((sql) =>
      textOf(sql`
        select relname, (
          select bool_and(has_table_privilege(pg_class.oid, privilege))
          from unnest('{select,insert,update,delete}'::text[]) privilege
        )::text
        from pg_class join pg_namespace on pg_namespace.oid = relnamespace where nspname = ${name} and relkind = 'r'
      `),
    );
    if (tables.length === 0) return [warn("format", "it is not set up", "Run scallion migrate, or start a worker")];
    const denied = tables.flatMap(([table, allowed]) => (allowed === "true" ? [] : table)).sort();
    if (denied.length > 0)
      return [fail("rights", `the user may not read and write ${denied.join(", ")}`, "Connect as the schema's owner")];
    const unready = await this.#refusal((sql) => checkFormat(sql, name));
    const format = (sql: Sql) => textOf(sql`select max(format)::text from ${sql.identifier(name, "scallion_format")}`);
    return [
      ok("rights", "the user may read and write every table"),
      unready ? fail("format", unready) : ok("format", (await this.#ask(format)).join()),
    ];
  }

  /** What one of the checks that an engine starts with has against this server, if anything. */
  async #refusal(check: (sql: Sql) => Promise<void>): Promise<string | undefined> {
    try {
      return void (await this.#ask(check));
    } catch (error) {
      if (error instanceof StoreError) return error.message;
      throw error;
    }
  }

  #ask<Reply>(run: (sql: Sql) => Promise<Reply>): Promise<Reply> {
    return this.#database.courier.greet(this.#database.query(run));
  }
}
