// Most of what a test pays for PGlite is starting it, migrating and compiling the functions. So a database whose
// store has closed is emptied and kept for a moment, for the next store.
import type { Instance } from "./instance.ts";

/** PGlite keeps the process alive, so a spare is closed if no store comes for it by then. */
const KEPT_FOR = 2000;

/** Leaves only Scallion's schemas, as a migration leaves them. */
const WIPE = `
  reset session authorization; reset all; deallocate all; discard temp; unlisten *; select pg_advisory_unlock_all();
  do $$
  declare
    ours text[] := array(select schemaname::text from pg_tables where tablename = 'scallion_format');
    command text;
  begin
    for command in
      select format('drop schema %I cascade', nspname) from pg_namespace
      where nspname !~ '^pg_' and nspname <> 'information_schema' and nspname <> all(ours)
      union all
      -- A truncate costs the plans that use the table, and a delete leaves dead rows that nothing here vacuums.
      select format(case when size > 65536 then 'truncate %I.%I' else 'delete from %I.%I' end, schemaname, tablename)
      from pg_tables, pg_relation_size(format('%I.%I', schemaname, tablename)) size
      where schemaname = any(ours) and tablename not in ('scallion_format', 'holder') and size > 0
      union all
      select format('alter sequence %I.%I restart', schemaname, sequencename) from pg_sequences
      where schemaname = any(ours) and last_value is not null
    loop
      execute command;
    end loop;
    create schema if not exists public;
  end $$`;

const spares = new Map<Instance, ReturnType<typeof setTimeout>>();

export async function reusing(open: () => Promise<Instance>): Promise<Instance> {
  const [spare] = spares.keys();
  if (spare) {
    clearTimeout(spares.get(spare));
    spares.delete(spare);
  }
  const instance = spare ?? (await open());
  return { db: instance.db, close: () => keep(instance) };
}

async function keep(instance: Instance): Promise<void> {
  if (instance.db.isInTransaction()) return instance.close();
  await instance.db.exec(WIPE);
  const discard = () => spares.delete(instance) && instance.close();
  spares.set(instance, setTimeout(discard, KEPT_FOR));
}
