import { range } from "@scallion/harness";
import { expect, test } from "vitest";
import { z } from "zod";
import {
  defineWorkflow,
  NotFoundError,
  PermanentError,
  UsageError,
  ValidationError,
  WaitTimeoutError,
} from "../dist/index.js";
import { Child, counts, Flow, Paid, rowsIn, setUp, until } from "./support.ts";

const Cart = defineWorkflow("cart", {
  signals: { add: z.string().transform((item) => item.toUpperCase()), close: z.null() },
});

async function cart(_input, ctx) {
  const items = [];
  for (;;) {
    const { winner, value } = await ctx.waitForAny(`next ${items.length}`, {
      add: { signal: "add" },
      close: { signal: "close" },
    });
    if (winner === "close") return items;
    items.push(value);
  }
}

test("signals queue by name, early ones too, and each is consumed once, in order", async () => {
  const { workflows, twin } = setUp();
  const [run, other] = await twin().startMany(Cart, [1, 2]);
  for (const item of ["a", "b"]) await run.signal("add", item);
  await workflows.handle(Cart, cart).work();
  await until(run, "suspended");
  const repeats = [await run.signal("add", "c", { id: "once" }), await run.signal("add", "d", { id: "once" })];
  await other.signal("add", "x", { id: "once" });
  for (const each of [run, other]) await each.signal("close", null);
  expect([await run.result(), await other.result(), repeats.map(({ duplicate }) => duplicate)]).toEqual([
    ["A", "B", "C"],
    ["X"],
    [false, true],
  ]);
});

test("a signal that cannot arrive is refused at the call", async () => {
  const { workflows } = setUp();
  const run = await workflows.start(Cart);
  await expect(run.signal("ad", "a")).rejects.toThrow(UsageError);
  await expect(workflows.run(run.id, Cart).signal("add", 1)).rejects.toThrow(ValidationError);
  await expect(workflows.run("none").signal("add", "a")).rejects.toThrow(NotFoundError);
  await run.cancel();
  await expect(run.signal("add", "a")).rejects.toThrow(/has ended/);
});

test("signalWithStart from many callers starts one run, which gets every signal", async () => {
  const { workflows, twin } = setUp();
  await workflows.handle(Cart, cart).work();
  const callers = range(3).map(() => twin());
  const runs = await Promise.all(
    range(20).map((n) => callers[n % 3].signalWithStart(Cart, null, "add", `item ${n}`, { unique: "cart" })),
  );
  await runs[0].signal("close", null);
  expect([runs.filter((run) => !run.duplicate).length, (await runs[19].result()).length]).toEqual([1, 20]);
  await expect(workflows.signalWithStart(Cart, null, "add", "late", { id: runs[0].id })).rejects.toThrow(/has ended/);
  await expect(workflows.signalWithStart(Flow, null, "add", "a", { id: runs[0].id })).rejects.toThrow(
    /taken by "cart"/,
  );
  await expect(workflows.signalWithStart(Cart, null, "add", 5, { id: "new" })).rejects.toThrow(ValidationError);
  expect(await counts(workflows)).toEqual({ completed: 1 });
});

test("waitForAny consumes only its winner, among events, signals, runs and a timer", async () => {
  const { workflows } = setUp();
  workflows.handle(Child, (_input, ctx) => ctx.waitForSignal("go", "go"));
  workflows.handle(Flow, async (_input, ctx) => {
    const child = await ctx.invoke("child", Child, null, { id: "child" });
    const rest = { paid: { event: Paid, match: { id: 1 } }, approved: { signal: "approve" }, late: { after: "1h" } };
    return [
      await ctx.waitForAny("first", { ...rest, done: { run: child } }),
      await ctx.waitForAny("second", { ...rest, done: { run: child } }),
      await ctx.waitForAny("third", { ...rest, done: { run: child } }),
      await ctx.waitForAny("fourth", { ...rest, late: { at: new Date(0) } }),
    ];
  });
  const run = await workflows.start(Flow);
  await run.signal("approve", true);
  await workflows.emit(Paid, { id: 1 });
  await workflows.drain();
  await workflows.run("child").signal("go", "shipped");
  await workflows.drain();
  expect(await run.result()).toEqual([
    { winner: "approved", value: true },
    { winner: "paid", value: { id: 1 } },
    { winner: "done", value: "shipped" },
    { winner: "late" },
  ]);
});

test("after one event wins a race the run completes, no wait remains, and the other is harmless", async () => {
  const { workflows, launch, schema } = setUp();
  const run = await launch((_input, ctx) =>
    Promise.race(["a", "b"].map((id) => ctx.waitForEvent(id, Paid, { match: { id } }))),
  );
  await until(run, "suspended");
  await workflows.emit(Paid, { id: "a" });
  await run.result();
  await workflows.emit(Paid, { id: "b" });
  expect([await run.result(), await rowsIn(schema, "waits")]).toEqual([{ id: "a" }, 0]);
});

test("delivered right at the deadline 500 times, one outcome is stored and every replay agrees", async () => {
  const { workflows } = setUp();
  const verdicts = range(500).map(() => []);
  await workflows
    .handle(Flow, async (n, ctx) => {
      const waiting = ctx.waitForSignal("wait", "go", { timeout: 300 }).catch((error) => error.name);
      if (!ctx.resumed) setTimeout(() => workflows.run(ctx.id).signal("go", "delivered"), 200 + (n % 200));
      verdicts[n].push(await waiting);
      return verdicts[n][0] === "delivered"
        ? ctx.sleep("replay", 50).then(() => "delivered")
        : ctx.waitForSignal("late", "go");
    })
    .work({ concurrency: 100 });
  const runs = await workflows.startMany(Flow, range(500));
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(Array(500).fill("delivered"));
  expect(verdicts.filter((seen) => new Set(seen).size !== 1)).toEqual([]);
});

test("waitForResult hears of any run's end, however the two race", async () => {
  const { workflows, twin } = setUp();
  await twin()
    .handle(Child, (n) => (n === 0 ? Promise.reject(new PermanentError("no")) : n))
    .work();
  await workflows.handle(Flow, (id, ctx) => ctx.waitForResult("other", id).catch((error) => error.name)).work();
  const results = await Promise.all(
    range(200).map(async (n) =>
      (await workflows.start(Flow, (await workflows.start(Child, n, { delay: n % 20 })).id)).result(),
    ),
  );
  expect([results, await (await workflows.start(Flow, "none")).result()]).toEqual([
    ["PermanentError", ...range(200).slice(1)],
    "NotFoundError",
  ]);
});

test("waitForResult can time out, and neither that nor a cancel touches the other run", async () => {
  const { workflows, resultOf } = setUp();
  const other = await workflows.start(Child, 1, { delay: "1h" });
  await expect(
    resultOf((input, ctx) => ctx.waitForResult("other", other, { timeout: input === "input" ? 20 : "1h" })),
  ).rejects.toThrow(WaitTimeoutError);
  const patient = await workflows.start(Flow, "patient");
  await until(patient, "suspended");
  await patient.cancel();
  await workflows.drain();
  expect(await other.status()).toBe("scheduled");
});

test("sleepUntil wakes at its time, and at once if that has passed", async () => {
  const at = new Date(Date.now() + 700);
  const woke = await setUp().resultOf(async (_input, ctx) => {
    await ctx.sleepUntil("past", new Date(0));
    await ctx.sleepUntil("soon", at);
    return Date.now();
  });
  expect(woke).toBeGreaterThanOrEqual(at.getTime());
});

test("a signal with an async schema that won a race still wins after the timer has fired", async () => {
  const { workflows } = setUp();
  const [Slow, winners] = [
    defineWorkflow("slow", {
      signals: { go: z.string().refine(() => new Promise((done) => setTimeout(done, 20, true))) },
    }),
    [],
  ];
  workflows.handle(Slow, async (_input, ctx) => {
    const limit = ctx.sleep("limit", 500).then(() => "timer");
    winners.push(await Promise.race([ctx.waitForSignal("go", "go"), limit]));
    await limit;
  });
  const run = await workflows.signalWithStart(Slow, null, "go", "signal", { id: "x" });
  await workflows.work();
  await run.result();
  expect([winners.length > 1, new Set(winners)]).toEqual([true, new Set(["signal"])]);
});
