import { counts, eventually, range, uniqueName } from "@scallion/harness";
import { expect, test } from "vitest";
import { StoreError } from "../dist/index.js";
import { Child, connect, Flow, rowsIn, setUp } from "./support.ts";

test("eight engines that start together migrate once", async () => {
  const { twin, schema } = setUp();
  await Promise.all(range(8).map((n) => twin().start(Flow, n)));
  expect([await rowsIn(schema, "scallion_format"), (await twin().stats()).queued]).toEqual([1, 8]);
});

test("a newer schema is used unless it asks for a newer reader", async () => {
  const { workflows, twin, schema } = setUp();
  const sql = connect();
  await workflows.migrate();
  await sql`insert into ${sql.identifier(schema, "scallion_format")} values (98, 1)`;
  await twin().start(Flow, 1);
  await sql`insert into ${sql.identifier(schema, "scallion_format")} values (99, 99)`;
  await expect(twin().start(Flow, 2)).rejects.toThrow(StoreError);
});

test("a schema's name stays a name", async () => {
  const { resultOf } = setUp({ schema: `${uniqueName()}."; $$ drop 'É` });
  expect(await resultOf((_input, ctx) => ctx.step("'; --", () => "safe"))).toBe("safe");
});

test("the first input under an id wins, and another workflow cannot have the id", async () => {
  const { workflows } = setUp();
  const starts = [
    [Flow, 1],
    [Child, 2],
    [Flow, 3],
  ].map(([workflow, input]) => workflows.start(workflow, input, { id: "x" }));
  const [first, other, second] = await Promise.allSettled(starts);
  expect([first.value.duplicate, second.value.duplicate, other.reason.message]).toEqual([
    false,
    true,
    expect.stringContaining('taken by "flow"'),
  ]);
  await workflows.handle(Flow, (n) => n).drain();
  expect(await second.value.result()).toBe(1);
});

test("a delayed run waits, and can be cancelled", async () => {
  const { workflows } = setUp();
  const run = await workflows.start(Flow, 1, { delay: "1h" });
  await workflows.handle(Flow, () => {}).drain();
  expect([await run.status(), await run.cancel(), await run.status(), await run.cancel()]).toEqual([
    "scheduled",
    true,
    "cancelled",
    false,
  ]);
});

test.each([
  ["the deadline of a call", () => ({ deadline: "1s" })],
  ["the query_timeout of a user's client", () => ({ postgres: connect({ query_timeout: 1 }) })],
])("a migration may take longer than %s", async (_limit, options) => {
  const { workflows, schema } = setUp(options());
  const sql = connect();
  const { migrating } = await sql.begin(async (tx) => {
    await tx`select pg_advisory_xact_lock(hashtextextended(${`scallion migration ${schema}`}, 0))`;
    const migrating = workflows.migrate();
    const [{ holder }] = await tx`select pg_backend_pid() as holder`;
    const overdue = () => sql`
      select pid from pg_stat_activity
      where ${holder}::int = any(pg_blocking_pids(pid)) and query_start < clock_timestamp() - interval '1.5s'`;
    await Promise.race([migrating, eventually(async () => expect(await overdue()).toHaveLength(1))]);
    return { migrating };
  });
  await migrating;
  expect(await counts(workflows)).toEqual({});
});
