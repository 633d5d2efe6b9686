// How quickly runs go through a schema that is crowded with other runs, living and dead.
import { createWorkflows, defineWorkflow } from "@scallion/workflow";
import postgres, { type Sql } from "postgres";

const [BULK, SINGLES, KEYS] = [20_000, 200, 1000];
const Work = defineWorkflow("work");

/** The handler options that are measured in each schema. */
const SCHEMAS = { plain: { "no key": {} }, keyed: { perKey: { perKey: 2 }, ordered: { ordered: true } } } as const;

/** Leaves what so many runs of "work" would, twice over: sleepers, and the dead rows of runs that have ended. */
export async function fill(sql: Sql, schema: string, crowd: number, keyed: boolean): Promise<void> {
  await sql.unsafe(`
    set local search_path = ${schema};
    insert into runs (id, name, key, priority, created_at, envelope, input)
    select 'old ' || n, 'work', ${keyed ? `'key ' || n % ${KEYS}` : "''"}, 0, now() - interval '1 minute' - n * interval '1 microsecond', '', ''
    from generate_series(1, ${2 * crowd}) n;
    insert into open_runs (id, name, key, rank, created_at, due_at, ranked, lined)
    select id, name, key, 0, created_at, created_at, ${keyed}, ${keyed} from runs where id like 'old %';
    update open_runs set worker = 'gone', lined = false, serial = case when ranked then nextval('serials') end;
    with ended as (delete from open_runs where substr(id, 5)::integer > ${crowd} returning id)
    insert into outcomes (id, status, ended_at, attempt, value) select id, 'completed', now(), 1, '' from ended;
    update open_runs set worker = null, suspended = true, due_at = now() + interval '30 days';
    insert into waits (run, name, branch, kind, attempt, began_at, deadline, owned)
    select id, 'nap', '', 'sleep', 1, now(), due_at, false from open_runs;`);
}

async function measure(url: string, schema: string, limits: object): Promise<Record<string, number>> {
  await using workflows = createWorkflows({ postgres: url, schema, deadline: "5m" });
  await workflows.handle(Work, () => {}, limits).work({ concurrency: 100 });
  const optionsOf = (n: number) => (schema === "keyed" ? { key: `key ${n % KEYS}` } : {});
  const began = performance.now();
  const runs = await workflows.startMany(
    Array.from({ length: BULK }, (_, n) => ({ workflow: Work, input: undefined, options: optionsOf(n) })),
  );
  await Promise.all(runs.map((run) => run.result()));
  const rate = BULK / ((performance.now() - began) / 1000);
  const times: number[] = [];
  for (let single = 0; single < SINGLES; single++) {
    const sent = performance.now();
    await (await workflows.start(Work, undefined, optionsOf(single))).result();
    times.push(performance.now() - sent);
  }
  times.sort((a, b) => a - b);
  const at = (part: number) => Math.round(times[Math.floor(part * SINGLES)] as number);
  return { "runs/s": Math.round(rate), "one run, median ms": at(0.5), "one run, p99 ms": at(0.99) };
}

export async function crowded(url: string, crowd = 1_000_000): Promise<object> {
  const rows: Record<string, object> = {};
  for (const [schema, kinds] of Object.entries(SCHEMAS)) {
    const measureAll = async (state: string) => {
      for (const [kind, limits] of Object.entries(kinds))
        rows[`${kind}: ${state}`] = await measure(url, schema, limits);
    };
    const [sql, old] = [postgres(url), postgres(url, { max: 1 })];
    await measureAll("empty");
    await old.unsafe("begin isolation level repeatable read; select txid_current()");
    await fill(sql, schema, crowd, schema === "keyed");
    await measureAll("crowded, under a transaction older than the crowd");
    await old.end();
    await sql`vacuum ${sql.identifier(schema, "open_runs")}`;
    await sql.end();
    await measureAll("crowded");
  }
  return rows;
}
