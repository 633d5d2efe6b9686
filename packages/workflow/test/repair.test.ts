import { aborted, eventually, latch, range, seeded } from "@scallion/harness";
import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { defineWorkflow, PermanentError } from "../dist/index.js";
import { Child, connect, counts, Flow, Paid, rowsIn, setUp, until } from "./support.ts";

test("steps() tells each operation's attempts, timings and result", async () => {
  const { workflows, launch } = setUp();
  workflows.handle(Child, () => "shipped");
  const run = await launch(async (_input, ctx) => {
    await ctx.step(
      "flaky",
      (step) =>
        step.attempt === 1 ? Promise.reject(new RangeError("no")) : new Promise((done) => setTimeout(done, 30, 5n)),
      { backoff: 0 },
    );
    await ctx.invokeAndWait("ship", Child, null, { id: "child" });
    await ctx.sleep("long", "1h");
  });
  const steps = await eventually(async () => expect(await run.steps()).toHaveLength(3) && run.steps());
  expect(steps).toMatchObject([
    {
      name: "flaky",
      kind: "step",
      status: "completed",
      result: 5n,
      attempts: [
        { attempt: 1, error: new RangeError("no") },
        { attempt: 2, error: undefined },
      ],
    },
    { name: "ship", kind: "child", status: "completed", result: "shipped", run: "child" },
    { name: "long", kind: "sleep", status: "waiting", until: expect.any(Date) },
  ]);
  expect(steps[0].attempts[1].endedAt - steps[0].attempts[1].startedAt).toBeGreaterThanOrEqual(29);
  expect(await workflows.run("child").info()).toMatchObject({ parent: run.id, status: "completed" });
});

test("a run's state can be read and followed, and a resume never takes it back", async () => {
  const { launch } = setUp();
  const run = await launch(async (_input, ctx) => {
    ctx.setState(0);
    await ctx.step("one", () => ctx.setState(1));
    await ctx.waitForSignal("first", "go");
    ctx.setState(2);
    await ctx.waitForSignal("second", "go");
    await ctx.sleep("nap", 20);
    ctx.setState(3);
  });
  const seen = [];
  for await (const state of run.follow()) {
    seen.push(state);
    if (state === 1 || state === 2) await until(run, "suspended").then(() => run.signal("go"));
  }
  expect([seen.filter(Boolean), await run.state()]).toEqual([[1, 2, 3], 3]);
});

test("checkpoint() hands a run back at shutdown with its steps stored, and does nothing otherwise", async () => {
  const { workflows, twin } = setUp();
  const [calls, reached, stopping] = [[], latch(), latch()];
  const handler = async (_input, ctx) => {
    for (const n of range(4)) {
      await ctx.step(`step ${n}`, () => calls.push(n) && n === 1 && (reached.open() || stopping));
      await ctx.checkpoint();
    }
    return ctx.attempt;
  };
  const worker = await twin().handle(Flow, handler).work();
  const run = await workflows.start(Flow);
  await reached;
  const stopped = worker.stop();
  stopping.open();
  expect([await stopped, [...calls], await run.status()]).toEqual([{ abandoned: [] }, [0, 1], "queued"]);
  await workflows.handle(Flow, handler).drain();
  expect([await run.result(), calls]).toEqual([1, [0, 1, 2, 3]]);
});

test("a run can be replayed from a chosen step, with an edited input, and takes its signal again", async () => {
  const { workflows } = setUp();
  const [Checked, calls] = [
    defineWorkflow("checked", { input: z.string().transform((text) => text.toUpperCase()) }),
    [],
  ];
  workflows.handle(Checked, async (input, ctx) => [
    await ctx.step("one", () => calls.push("one") && input),
    await ctx.step("two", () => calls.push("two") && input),
    await ctx.waitForSignal("go", "go"),
  ]);
  const run = await workflows.signalWithStart(Checked, "old", "go", "signal", { id: "x" });
  await expect(run.replay()).rejects.toThrow(/not ended/);
  await workflows.drain();
  await expect(run.replay({ from: "three" })).rejects.toThrow(/no step of that name/);
  await run.replay({ from: "two", input: "new" });
  await workflows.drain();
  expect([await run.result(), calls]).toEqual([
    ["OLD", "NEW", "signal"],
    ["one", "two", "two"],
  ]);
});

test("for any filter and page size, the pages hold each matching run once, newest first", async () => {
  const { workflows } = setUp();
  const fates = ["completed", "failed", "cancelled", "scheduled", "suspended", "running"];
  const plan = range(60).map((n) => ({
    n,
    status: fates[n % 6],
    name: n % 7 ? "flow" : "child",
    key: [undefined, "a", "b", "a", "'"][n % 5],
    tenant: n % 4,
  }));
  const specOf = ({ status, name, key, tenant }) => ({
    workflow: defineWorkflow(name),
    input: status,
    options: { key, metadata: { tenant, plan: "free" }, delay: /scheduled|cancelled/.test(status) ? "1h" : 0 },
  });
  const runs = await workflows.startMany(plan.map(specOf));
  const handler = (status, ctx) =>
    ({
      failed: () => Promise.reject(new PermanentError("no")),
      suspended: () => ctx.sleep("long", "1h"),
      running: () => aborted(ctx.signal),
    })[status]?.();
  await workflows.handle(Flow, handler).handle(Child, handler).work({ concurrency: 50 });
  for (const { status, n } of plan) await (status === "cancelled" ? runs[n].cancel() : until(runs[n], status));

  const fields = {
    status: fc.subarray(fates, { minLength: 1 }),
    name: fc.constantFrom("flow", "child"),
    key: fc.constantFrom("a", "'", "none"),
    metadata: fc.nat(3).map((tenant) => ({ tenant, plan: "free" })),
  };
  const property = fc.asyncProperty(
    fc.record(fields, { requiredKeys: [], noNullPrototype: true }),
    fc.integer({ min: 2, max: 30 }),
    async (wanted, limit) => {
      const listed = [];
      let cursor: string | undefined;
      do {
        const page = await workflows.list({ ...wanted, limit, cursor });
        listed.push(...page.items.map(({ id }) => id));
        cursor = page.cursor;
      } while (cursor);
      const matches = (each) =>
        (wanted.status ?? fates).includes(each.status) &&
        ["name", "key"].every((field) => (wanted[field] ?? each[field]) === each[field]) &&
        (wanted.metadata?.tenant ?? each.tenant) === each.tenant;
      expect(listed).toEqual(
        plan
          .filter(matches)
          .map(({ n }) => runs[n].id)
          .reverse(),
      );
    },
  );
  await fc.assert(property, seeded(40));
  const { sentAt } = await (await workflows.start(Flow, "last")).info();
  expect([
    (await workflows.list({ since: sentAt })).items.length,
    (await workflows.list({ until: sentAt })).items.length,
  ]).toEqual([1, 60]);
});

test("retention removes all of what has ended, but no dead letter and no event that an open run may want", async () => {
  const { workflows, twin, schema } = setUp({ retention: "1s" });
  workflows.handle(Flow, async (fails, ctx) => {
    ctx.setState(await ctx.step("one", () => 1));
    if (fails) throw new PermanentError("no");
  });
  workflows.handle(Child, (_input, ctx) => ctx.waitForSignal("go", "go").then(() => ctx.waitForEvent("paid", Paid)));
  const patient = await workflows.start(Child);
  await workflows.emit(Paid, "early");
  await workflows.startMany(Flow, [true, ...Array(1200).fill(false)]);
  await workflows.work({ concurrency: 100 });
  await eventually(async () => expect(await counts(workflows)).toEqual({ suspended: 1, failed: 1 }));
  await patient.signal("go");
  expect(await patient.result()).toBe("early");
  await twin({ deadLetterRetention: "1s" }).work();
  const tables =
    await connect()`select tablename from pg_tables where schemaname = ${schema} and tablename not in ('workers', 'receipts', 'holder', 'scallion_format')`;
  for (const { tablename } of tables)
    await eventually(async () => expect([tablename, await rowsIn(schema, tablename)]).toEqual([tablename, 0]));
});
