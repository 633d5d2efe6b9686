import { StoreError } from "@scallion/kernel";
import type { Sql, TransactionSql } from "postgres";
import { sources as functions } from "./functions.generated.ts";
import { sources as migrations } from "./migrations.generated.ts";

/** The number of migrations. The functions are replaced after any, so a change to them needs one too. */
const FORMAT = Object.keys(migrations).length;
/** The oldest format whose code can work on this one, as it must in a rolling deploy or after a rollback. */
const OLDEST_READER = 1;

/** Brings a schema up to this code's format. Any number of processes may do so at once. */
export async function migrate(sql: Sql, schema: string): Promise<void> {
  await checkServer(sql);
  if ((await readFormat(sql, schema)) >= FORMAT) return;
  await sql.begin(async (tx) => {
    await tx`select pg_advisory_xact_lock(hashtextextended(${`scallion migration ${schema}`}, 0))`;
    const format = await readFormat(tx, schema);
    if (format >= FORMAT) return;
    // `if not exists` would need the right to create schemas even when this one is there.
    const [exists] = await tx`select 1 from pg_namespace where nspname = ${schema}`;
    if (!exists) await tx`create schema ${tx.identifier(schema)}`;
    await tx`set local search_path = ${tx.identifier(schema)}`;
    if (format === 0)
      await tx`create table scallion_format (format integer primary key, oldest_reader integer not null)`;
    await tx.unsafe([...Object.values(migrations).slice(format), ...Object.values(functions)].join("\n"));
    await tx`insert into scallion_format values (${FORMAT}, ${OLDEST_READER})`;
  });
}

/** 0 if the schema has no tables of ours yet. Throws if this code cannot read what it has. */
async function readFormat(sql: Sql | TransactionSql, schema: string): Promise<number> {
  const [exists] = await sql`select 1 from pg_tables where schemaname = ${schema} and tablename = 'scallion_format'`;
  if (!exists) return 0;
  const table = sql.identifier(schema, "scallion_format");
  const [[format, oldestReader] = []] =
    await sql`select format, oldest_reader from ${table} order by format desc limit 1`.values();
  if (oldestReader > FORMAT) {
    throw new StoreError(
      `The schema "${schema}" needs a reader of format ${oldestReader}, and this is ${FORMAT}. Upgrade Scallion`,
    );
  }
  return format;
}

async function checkServer(sql: Sql): Promise<void> {
  const [[version, encoding, isolation] = []] = await sql`
    select current_setting('server_version'), current_setting('server_encoding'), current_setting('transaction_isolation')
  `.values();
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
