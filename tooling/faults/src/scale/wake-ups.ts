// What notifications cost many writers: NOTIFY takes a global lock at commit.
import { createWorkflows, defineWorkflow } from "@scallion/workflow";
import postgres from "postgres";

const [WRITERS, TIME, ROUNDS] = [64, 3000, 3];
const Work = defineWorkflow("work");
let schemas = 0;

interface Setting {
  readonly inTransactions: boolean;
  readonly withWorker: boolean;
}

async function startsPerSecond(
  url: string,
  wakeUps: boolean,
  { inTransactions, withWorker }: Setting,
): Promise<number> {
  const schema = `wake_ups_${schemas++}`;
  const writers = Array.from({ length: WRITERS }, () => {
    const sql = postgres(url, { max: 1, onnotice() {} });
    return { sql, workflows: createWorkflows({ postgres: sql, schema }) };
  });
  for (const { workflows } of writers) await workflows.migrate();
  for (const name of wakeUps ? [] : ["ring_bell", "ring_at_commit"])
    await writers[0]?.sql.unsafe(
      `create or replace function ${schema}.${name}(topic text) returns void language sql as ''`,
    );
  const worker = createWorkflows({ postgres: url, schema }).handle(Work, () => {});
  if (withWorker) await worker.work({ concurrency: 100 });

  let starts = 0;
  const end = performance.now() + TIME;
  await Promise.all(
    writers.map(async ({ sql, workflows }) => {
      for (; performance.now() < end; starts++)
        await (inTransactions ? sql.begin((tx) => workflows.start(Work, 1, { tx })) : workflows.start(Work, 1));
      await workflows.close();
      await sql.end();
    }),
  );
  await worker.close();
  return Math.round(starts / (TIME / 1000));
}

/** The medians of interleaved rounds. */
async function compare(url: string, setting: Setting): Promise<object> {
  const [on, off]: [number[], number[]] = [[], []];
  while (on.length < ROUNDS) {
    on.push(await startsPerSecond(url, true, setting));
    off.push(await startsPerSecond(url, false, setting));
  }
  const median = (rates: number[]) => rates.toSorted((a, b) => a - b)[ROUNDS >> 1];
  return { "starts/s with wake-ups": median(on), without: median(off) };
}

export async function wakeUps(url: string): Promise<object> {
  return {
    "64 writers": await compare(url, { inTransactions: false, withWorker: false }),
    "64 writers and a worker": await compare(url, { inTransactions: false, withWorker: true }),
    "64 writers with tx": await compare(url, { inTransactions: true, withWorker: false }),
    "64 writers with tx, and a worker": await compare(url, { inTransactions: true, withWorker: true }),
  };
}
