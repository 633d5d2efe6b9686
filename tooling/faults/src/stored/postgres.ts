// A schema's data as one line for each row. The tables come from the migrations that its format had.
import { readdirSync, readFileSync } from "node:fs";
import { migrationSql } from "@scallion/workflow";
import type { Sql, TransactionSql } from "postgres";

export type Row = [table: string, columns: Record<string, unknown>];

const SEQUENCES = "sequences";

function sqlIn(folder: string): string[] {
  const path = new URL(`../src/postgres/${folder}/`, import.meta.resolve("@scallion/workflow"));
  return readdirSync(path)
    .sort()
    .map((file) => readFileSync(new URL(file, path), "utf8"));
}

export async function dumpPostgres(sql: TransactionSql): Promise<{ format: string; lines: Row[] }> {
  const lines: Row[] = [];
  const tables =
    await sql`select tablename from pg_tables where schemaname = 'scallion' and tablename <> 'receipts' order by 1`;
  for (const { tablename } of tables) {
    const rows = await sql`select to_json(row) as columns from ${sql.identifier("scallion", tablename)} row`;
    for (const { columns } of rows) lines.push([tablename, "host" in columns ? { ...columns, host: "host" } : columns]);
  }
  const [{ sequences } = {}] =
    await sql`select json_object_agg(sequencename, coalesce(last_value, 1)) as sequences from pg_sequences`;
  return { format: `workflow${formatOf(lines)}`, lines: [...lines, [SEQUENCES, sequences]] };
}

const formatOf = (rows: readonly Row[]) =>
  rows.findLast(([table]) => table === "scallion_format")?.[1].format as number;

/** Leaves a schema that is older than this code for the engine to migrate. */
export async function loadPostgres(sql: Sql, schema: string, rows: readonly Row[]): Promise<void> {
  const format = formatOf(rows);
  const functions = migrationSql({ from: format }) === "" ? sqlIn("functions") : [];
  await sql.begin(async (tx) => {
    await tx.unsafe(`create schema ${schema}; set local search_path = ${schema};
      create table scallion_format (format integer primary key, oldest_reader integer not null);
      ${[...sqlIn("migrations").slice(0, format), ...functions].join("\n")}`);
    // What a migration itself inserts is in the snapshot too.
    for (const table of new Set(rows.map(([name]) => name)))
      if (table !== SEQUENCES) await tx`delete from ${tx.identifier(table)}`;
    for (const [table, columns] of rows) {
      const [name, json] = [tx.identifier(table), JSON.stringify(columns)];
      if (table === SEQUENCES) await tx`select setval(key, value::bigint) from json_each_text(${json}::text::json)`;
      else
        await tx`insert into ${name} (${tx(Object.keys(columns))}) overriding system value
          select ${tx(Object.keys(columns))} from json_populate_record(null::${name}, ${json}::text::json)`;
    }
  });
}
