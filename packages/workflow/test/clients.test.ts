import { addresses, eventually, faultyLink, latch, needsServer, range } from "@scallion/harness";
import postgres from "postgres";
import { expect, onTestFinished, test } from "vitest";
import { createWorkflows, SendUncertainError, StoreError, UsageError } from "../dist/index.js";
import { connect, counts, Flow, setUp } from "./support.ts";

const wrap = (value) => ({ wrapped: value });

test.each([
  ["camel case and one connection", { transform: postgres.camel, max: 1 }],
  ["transforms of values and rows", { transform: { value: wrap, row: wrap } }],
  ["parsers for built-in types", { types: { all: { to: 3802, from: [23, 25, 3802], parse: wrap } } }],
  ["nothing prepared or fetched", { prepare: false, fetch_types: false, infer: true, max: 2 }],
  ["short-lived connections", { max_lifetime: 0.05, idle_timeout: 0.01, max: 2 }],
])("a user's own client works with %s, and is left open", async (_how, options) => {
  const sql = connect(options);
  const { workflows, twin } = setUp({ postgres: sql });
  await workflows.handle(Flow, (input, ctx) => ctx.step("snake_case", () => input)).work();
  const inputs = range(20).map((n) => ({ snake_case: n }));
  expect(await Promise.all(inputs.map(async (input) => (await workflows.start(Flow, input)).result()))).toEqual(inputs);
  expect(await (await sql.begin((tx) => twin().start(Flow, 1, { tx }))).result()).toBe(1);
  await workflows.close();
  expect(await sql`select 1`).toHaveLength(1);
});

test("a worker goes on beating while a step holds the whole of the user's pool", async () => {
  const [sql, holding, finish] = [connect({ max: 1 }), latch(), latch()];
  const { launch, twin } = setUp({ postgres: sql });
  const onlooker = twin({ postgres: connect() });
  const run = await launch((_input, ctx) => ctx.step("hold", () => sql.begin(() => holding.open() || finish)));
  await holding;
  const lastSeen = async () => (await onlooker.workers())[0].seenAt.getTime();
  const before = await lastSeen();
  await eventually(async () => expect(await lastSeen()).toBeGreaterThan(before));
  finish.open();
  await run.result();
});

test("a call that was given up does not stay in the queue of the user's pool", async () => {
  const sql = connect({ max: 1 });
  const { workflows, twin } = setUp({ postgres: sql, deadline: 500 });
  await eventually(() => workflows.migrate());
  await sql.begin(async () => {
    await expect(workflows.start(Flow, 1)).rejects.toThrow(SendUncertainError);
    await eventually(() => expect(sql.stats.waiting).toBe(0));
  });
  expect(await counts(twin({ deadline: "10s" }))).toEqual({});
});

test("a connection of the user's pool that will never answer again is replaced", async () => {
  needsServer();
  const link = await faultyLink(addresses.postgres);
  const sql = postgres(link.url, { max: 1, cancel_timeout: 0.2 });
  onTestFinished(() => sql.end({ timeout: 0 }));
  const { workflows } = setUp({ postgres: sql, deadline: 500 });
  await eventually(() => workflows.stats());
  link.strand();
  expect((await eventually(() => workflows.start(Flow, 1))).duplicate).toBe(false);
});

test("a client or a transaction that has ended is named, and the send is not in doubt", async () => {
  const sql = connect();
  const { workflows } = setUp({ postgres: sql });
  await workflows.migrate();
  const { tx } = await sql.begin((tx) => ({ tx }));
  await expect(workflows.start(Flow, 1, { tx })).rejects.toThrow(/^The transaction has ended/);
  await sql.end();
  await expect(workflows.start(Flow, 1)).rejects.toThrow(UsageError);
});

test("a refusal is not taken for an outage when a minifier has renamed the driver's errors", async () => {
  const [sql, { workflows, schema }] = [connect(), setUp()];
  await workflows.migrate();
  await sql`drop function ${sql.identifier(schema, "start_runs")}`;
  Object.defineProperty(postgres.PostgresError, "name", { value: "e" });
  onTestFinished(() => void Object.defineProperty(postgres.PostgresError, "name", { value: "PostgresError" }));
  const error = await workflows.start(Flow, 1).catch((error) => error);
  expect([error instanceof StoreError, error.code]).toEqual([true, "42883"]);
});

test("a URL that the driver would misread or refuse is refused at the call, without its password", () => {
  const url = "postgres://me@127.0.0.1/db?user=me@corp";
  for (const password of ["sec/ret==", "sec?ret", "s@ec/ret"]) {
    const bad = `postgres://me:${password}@127.0.0.1/db`;
    for (const options of [{ postgres: bad }, { postgres: url, directPostgres: bad }])
      expect(() => createWorkflows(options)).toThrow(/^(?!.*ret).*%2F/s);
  }
  const directPostgres = `${url}&target_session_attrs=nonsense`;
  expect(() => createWorkflows({ postgres: url, directPostgres })).toThrow(/target_session_attrs/);
});
