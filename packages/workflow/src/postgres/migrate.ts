import { StoreError } from "@scallion/kernel";
import { parseOptions } from "@scallion/runtime";
import type { Sql, TransactionSql } from "postgres";
import { z } from "zod";
import { schemaName } from "../options.ts";
import { textOf } from "./driver.ts";
import { sources as functions } from "./functions.generated.ts";
import { sources as migrations } from "./migrations.generated.ts";
import { quoted } from "./statements.ts";

/** The number of migrations. The functions are replaced after any, so a change to them needs one too. */
const FORMAT = Object.keys(migrations).length;
/** The oldest format whose code can work on this one, as it must in a rolling deploy or after a rollback. */
const OLDEST_READER = 1;

const migrationOptions = z.strictObject({ schema: schemaName, from: z.int().min(0).max(FORMAT).default(0) });

/**
 * The SQL that brings a schema from the format `from` to this code's, for teams that apply their own migrations.
 * Run it in one transaction. The default is to start from nothing, and the table `scallion_format` says where you are.
 */
export function migrationSql(options?: { schema?: string; from?: number }): string {
  const { schema, from } = parseOptions(migrationOptions, options, "migrationSql()");
  return from === FORMAT ? "" : scriptFor(schema, from, from === 0);
}

function scriptFor(schema: string, from: number, createSchema: boolean): string {
  const name = quoted(schema);
  return [
    createSchema ? `create schema if not exists ${name};` : "",
    // The statements that follow in the same transaction get their own search path back.
    "select set_config('scallion.search_path', current_setting('search_path'), true);",
    `set local search_path = ${name};`,
    from === 0 ? "create table scallion_format (format integer primary key, oldest_reader integer not null);" : "",
    ...Object.values(migrations).slice(from),
    ...Object.values(functions),
    `insert into scallion_format values (${FORMAT}, ${OLDEST_READER});`,
    "select set_config('search_path', current_setting('scallion.search_path'), true);\n",
  ].join("\n");
}

/** Brings a schema up to this code's format. Any number of processes may do so at once. */
export async function migrate(sql: Sql, schema: string): Promise<void> {
  if ((await readFormat(sql, schema)) >= FORMAT) return;
  await sql.begin(async (tx) => {
    await tx`select pg_advisory_xact_lock(hashtextextended(${`scallion migration ${schema}`}, 0))`;
    const format = await readFormat(tx, schema);
    if (format >= FORMAT) return;
    // Even `if not exists` needs the right to create schemas.
    const [exists] = await tx`select 1 from pg_namespace where nspname = ${schema}`;
    await tx.unsafe(scriptFor(schema, format, !exists));
  });
}

/** Throws unless the schema is ready for this code. No statement of it fails, so a transaction outlives the throw. */
export async function checkFormat(sql: Sql | TransactionSql, schema: string): Promise<void> {
  const format = await readFormat(sql, schema);
  if (format >= FORMAT) return;
  const state = format === 0 ? "is not set up" : `is at format ${format}, and this is ${FORMAT}`;
  throw new StoreError(`The schema "${schema}" ${state}. Call workflows.migrate() first, or apply migrationSql()`);
}

/** 0 if the schema has no tables of ours yet. Throws if this code cannot read what it has. */
async function readFormat(sql: Sql | TransactionSql, schema: string): Promise<number> {
  const [exists] = await textOf(
    sql`select 1 from pg_tables where schemaname = ${schema} and tablename = 'scallion_format'`,
  );
  if (!exists) return 0;
  const table = sql.identifier(schema, "scallion_format");
  const [latest = []] = await textOf(sql`select format, oldest_reader from ${table} order by format desc limit 1`);
  const [format = 0, oldestReader = 0] = latest.map(Number);
  if (oldestReader > FORMAT) {
    throw new StoreError(
      `The schema "${schema}" needs a reader of format ${oldestReader}, and this is ${FORMAT}. Upgrade Scallion`,
    );
  }
  return format;
}

export async function checkServer(sql: Sql): Promise<void> {
  const [[version = "", encoding, isolation] = []] = await textOf(sql`
    select current_setting('server_version'), current_setting('server_encoding'), current_setting('transaction_isolation')
  `);
  if (Number.parseInt(version, 10) < 14) throw new StoreError(`Scallion needs Postgres 14 or later, not ${version}`);
  if (encoding !== "UTF8" && encoding !== "SQL_ASCII")
    throw new StoreError(`Scallion needs a UTF8 database, not ${encoding}`);
  // Each function counts on seeing what was committed while it waited for a lock.
  if (isolation !== "read committed") {
    throw new StoreError(
      `Scallion needs "read committed", not "${isolation}". Add ?default_transaction_isolation=read%20committed to the URL`,
    );
  }
}
