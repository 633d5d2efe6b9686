import { eventually, range } from "@scallion/harness";
import { expect, test } from "vitest";
import { z } from "zod";
import { defineEvent, defineWorkflow, migrationSql } from "../dist/index.js";
import { Child, connect, counts, Flow, Paid, rowsIn, setUp, until } from "./support.ts";

test("an event starts each workflow that it triggers once, however many workers there are", async () => {
  const { workflows, twin } = setUp();
  const [seen, hooked] = [[], []];
  const Big = defineEvent("big", { payload: z.object({ cents: z.coerce.number() }) });
  const record = (input, ctx) => void seen.push(`${ctx.name} ${input.cents} ${ctx.headers.h} ${ctx.metadata}`);
  for (const _ of range(3)) {
    const on = { event: Big, filter: ({ cents }) => cents % 2 === 0, options: ({ cents }) => ({ key: `k${cents}` }) };
    await twin()
      .onEnqueue((send) => hooked.push(send))
      .handle(Flow, record, { on: Big })
      .handle(Child, record, { on: [on, Paid] })
      .work();
  }
  const emit = (n) => workflows.emit(Big, { cents: String(n) }, { id: `${n}`, headers: { h: 1 }, metadata: "m" });
  const emitted = await Promise.all([...range(300), ...range(300)].map(emit));
  await eventually(async () => expect(await counts(workflows)).toEqual({ completed: 450 }));
  expect([
    emitted.filter(({ duplicate }) => duplicate).length,
    new Set(seen).size,
    seen.includes("child 4 1 m"),
    hooked,
  ]).toEqual([300, 450, true, []]);
  expect((await workflows.list({ key: "k4" })).items).toMatchObject([{ name: "child" }]);
});

test("events that come while a workflow's workers are down are kept for them, and reported", async () => {
  const { workflows, twin, schema } = setUp();
  await twin()
    .handle(Flow, () => {}, { on: Paid })
    .drain();
  await workflows.emit(Paid, 1);
  await workflows.handle(Child, () => {}).work();
  await eventually(async () => expect((await workflows.health()).unhandled).toEqual(["flow"]));
  await twin()
    .handle(Flow, () => {}, { on: Paid })
    .drain();
  expect([await counts(workflows), await workflows.removeTriggers("flow")]).toEqual([{ completed: 1 }, true]);
  await workflows.emit(Paid, 2);
  expect(await rowsIn(schema, "deliveries")).toBe(0);
});

test("an event whose filter throws becomes a dead letter, and holds up no other", async () => {
  const { workflows } = setUp();
  await workflows
    .handle(Flow, (input) => input, { on: { event: Paid, filter: (payload) => payload.order.big } })
    .drain();
  await workflows.emit(Paid, {});
  await workflows.emit(Paid, { order: { big: true } });
  await workflows.drain();
  expect([await workflows.deadLetters.list(), await counts(workflows)]).toMatchObject([
    [{ input: {}, error: expect.any(TypeError) }],
    { completed: 1 },
  ]);
});

test("ctx.emit and ctx.invoke happen once, even if their step runs again", async () => {
  const { workflows, resultOf, schema } = setUp();
  const failed = new Set();
  workflows.use({
    aroundStep: (step, next) =>
      next().then((result) =>
        failed.has(step.name) ? result : failed.add(step.name) && Promise.reject(new Error("lost")),
      ),
  });
  workflows.handle(Child, (n) => n + 1, { on: Paid });
  const result = await resultOf(async (_input, ctx) => {
    const [emitted, child] = await Promise.all([ctx.emit("paid", Paid, 1), ctx.invoke("child", Child, 5)]);
    return [emitted.duplicate, child.duplicate, await ctx.waitForResult("result", child)];
  });
  await workflows.drain();
  expect([result, await counts(workflows), await rowsIn(schema, "events")]).toEqual([
    [false, false, 6],
    { completed: 3 },
    1,
  ]);
});

test("writes in a transaction happen if it commits, and not at all if it rolls back", async () => {
  const { workflows, twin } = setUp();
  const sql = connect();
  const worker = twin().handle(Child, () => {}, { on: Paid });
  await worker
    .handle(Flow, (waits, ctx) => waits && Promise.all([ctx.waitForEvent("paid", Paid), ctx.waitForSignal("go", "go")]))
    .work();
  const [waiting, doomed] = [await workflows.start(Flow, true), await workflows.start(Flow, true, { delay: "1h" })];
  await until(waiting, "suspended");
  const writeAll = async (tx, mark) => {
    await workflows.start(Flow, false, { tx, id: "one" });
    await workflows.startMany(Flow, [false, false], { tx, key: "a" });
    await workflows.emit(Paid, mark, { tx });
    await waiting.signal("go", mark, { tx });
    await workflows.signalWithStart(Flow, false, "go", mark, { tx, unique: true });
    await workflows.schedule(mark, Child, { every: "1h", tx });
    await doomed.cancel({ tx });
  };
  await expect(
    sql.begin((tx) => writeAll(tx, "rolled back").then(() => Promise.reject(new Error("abort")))),
  ).rejects.toThrow("abort");
  await worker.drain();
  expect(await counts(workflows)).toEqual({ suspended: 1, scheduled: 1 });
  await sql.begin((tx) => writeAll(tx, "committed"));
  expect(await waiting.result()).toEqual(["committed", "committed"]);
  await eventually(async () => expect(await counts(workflows)).toEqual({ completed: 6, cancelled: 1 }));
  expect(await workflows.schedules.list()).toMatchObject([{ name: "committed" }]);
});

test("an open transaction that has emitted and signalled holds up no other work", async () => {
  const { workflows, launch } = setUp();
  const run = await launch((_input, ctx) => ctx.waitForEvent("paid", Paid).then(() => ctx.waitForSignal("go", "go")));
  await until(run, "suspended");
  await connect().begin(async (tx) => {
    await workflows.emit(Paid, "inside", { tx });
    await run.signal("go", "inside", { tx });
    await workflows.emit(Paid, "outside");
    await run.signal("go", "outside");
    expect(await run.result()).toBe("outside");
  });
});

test("a duplicate leaves the transaction usable, and a missing schema throws without migrating", async () => {
  const { workflows } = setUp();
  const sql = connect();
  await sql.begin((tx) => expect(workflows.start(Flow, 1, { tx })).rejects.toThrow("workflows.migrate()"));
  await workflows.start(Flow, 1, { id: "x", unique: true });
  await workflows.emit(Paid, 1, { id: "x" });
  const duplicates = await sql.begin(async (tx) => [
    await workflows.start(Flow, 2, { id: "x", tx }),
    await workflows.start(Flow, 1, { unique: true, tx }),
    await workflows.emit(Paid, 2, { id: "x", tx }),
    await workflows.start(Flow, 3, { tx }),
  ]);
  expect([duplicates.map(({ duplicate }) => duplicate), await counts(workflows)]).toEqual([
    [true, true, true, false],
    { queued: 2 },
  ]);
  await expect(workflows.start(Flow, 1, { tx: sql })).rejects.toThrow(/sql.begin/);
});

test("on a pool of one connection, 20 starts and signals in transactions all finish", async () => {
  const sql = connect({ max: 1 });
  const { workflows } = setUp({ postgres: sql });
  await workflows.handle(Flow, (_input, ctx) => ctx.waitForSignal("go", "go")).work();
  const play = (n) =>
    sql
      .begin(async (tx) => workflows.start(Flow, n, { tx }).then((run) => run.signal("go", n, { tx }).then(() => run)))
      .then((run) => run.result());
  expect(await Promise.all(range(20).map(play))).toEqual(range(20));
});

test("if the backend is terminated between two writes, neither persists and the call rejects", async () => {
  const { workflows } = setUp();
  await workflows.migrate();
  const transaction = connect().begin(async (tx) => {
    await workflows.start(Flow, 1, { tx });
    const [{ pid }] = await tx`select pg_backend_pid() as pid`;
    await connect()`select pg_terminate_backend(${pid}::int, 5000)`;
    await workflows.start(Flow, 2, { tx });
  });
  await expect(transaction).rejects.toThrow();
  expect(await counts(workflows)).toEqual({});
});

test("a table's trigger starts runs with plain SQL", async () => {
  const { workflows, schema } = setUp();
  const sql = connect();
  await workflows.handle(Flow, (order, ctx) => [order, ctx.headers, ctx.metadata]).work();
  await sql.unsafe(`
    create table ${schema}.orders (id int, item text);
    create function ${schema}.on_order() returns trigger language plpgsql as $$ begin
      perform ${schema}.start_workflow('flow', to_json(new), id => 'order-' || new.id, headers => '{"h": 1}', metadata => '{"tenant": "é\\""}');
      return new;
    end $$;
    create trigger on_order after insert on ${schema}.orders for each row execute function ${schema}.on_order();
    insert into ${schema}.orders values (7, 'it''s'), (7, 'again');
  `);
  expect(await workflows.run("order-7").result()).toEqual([{ id: 7, item: "it's" }, { h: 1 }, { tenant: 'é"' }]);
  expect((await workflows.list({ metadata: { tenant: 'é"' } })).items).toHaveLength(1);
  await expect(sql.unsafe(`select ${schema}.start_workflow('')`)).rejects.toThrow(/1 to 512 bytes/);
});

test("a team can apply the printed migration itself", async () => {
  const { workflows, schema } = setUp({ migrate: false });
  await expect(workflows.start(Flow)).rejects.toThrow(/migrationSql/);
  const [path] = await connect().begin((tx) => tx.unsafe(migrationSql({ schema })).then(() => tx`show search_path`));
  await workflows.start(Flow);
  expect([await counts(workflows), path.search_path.includes(schema), migrationSql({ from: 1 })]).toEqual([
    { queued: 1 },
    false,
    "",
  ]);
});

test("each named queue has its own slots, and a worker can pick among them", async () => {
  const { workflows } = setUp({ queues: { heavy: { concurrency: 2 } } });
  const Heavy = defineWorkflow("heavy work", { queue: "heavy" });
  workflows.handle(Heavy, () => new Promise(() => {})).handle(Flow, (_input, ctx) => ctx.queue);
  await workflows.startMany(Heavy, range(5));
  await workflows.start(Flow);
  await workflows.drain({ queues: ["default"] });
  expect(await counts(workflows)).toEqual({ completed: 1, queued: 5 });
  await workflows.work({ concurrency: 1 });
  expect(await (await workflows.start(Flow)).result()).toBe("default");
  await eventually(async () => expect(await counts(workflows)).toEqual({ completed: 2, running: 2, queued: 3 }));
  await expect(workflows.work({ queues: ["hevy"] })).rejects.toThrow(/hevy/);
});

test.each(["UTC", "Asia/Kolkata", "Pacific/Kiritimati"])(
  "in %s, runs start only inside their window, overnight too",
  async (timezone) => {
    const { workflows } = setUp();
    const at = (minutes) => new Date(Date.now() + minutes * 60_000).toLocaleTimeString("en-GB", { timeZone: timezone });
    // Of two stretches that each span nearly a day, at least one runs through midnight.
    const windows = { open: [-10, 10], "nearly always": [-10, -20], shut: [10, 20], "nearly never": [10, -10] };
    for (const [name, [from, to]] of Object.entries(windows)) {
      workflows.handle(defineWorkflow(name), () => {}, { window: { from: at(from), to: at(to), timezone } });
      await workflows.start(defineWorkflow(name));
    }
    await workflows.drain();
    expect((await workflows.list({ status: "completed" })).items.map(({ name }) => name)).toEqual([
      "nearly always",
      "open",
    ]);
    expect(() => workflows.handle(Flow, () => {}, { window: { from: "9:00", to: "17:00" } })).toThrow(/from/);
  },
);

test("a suspended run frees its key, but a step's backoff holds an ordered one, and no rate holds up a resume", async () => {
  const { workflows } = setUp();
  const handler = (input, ctx) =>
    input === "fails"
      ? ctx.step("one", () => Promise.reject(new Error("no")), { backoff: "1h" })
      : ctx.waitForSignal("go", "go");
  workflows.handle(Flow, handler, { ordered: true, rate: { limit: 3, per: "1h" } });
  const runs = await workflows.startMany(Flow, ["waits", "waits", "fails", "waits"], { key: "a" });
  await workflows.work();
  await until(runs[2], "suspended");
  await runs[1].signal("go", "resumed");
  expect([await runs[1].result(), await counts(workflows)]).toEqual([
    "resumed",
    { completed: 1, suspended: 2, queued: 1 },
  ]);
});
