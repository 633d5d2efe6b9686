import { eventually, range } from "@scallion/harness";
import { expect, test } from "vitest";
import { CancelledError, PermanentError } from "../dist/index.js";
import { Child, counts, Flow, rowsIn, setUp, until } from "./support.ts";

test("children run once each and give their results, even with one slot", async () => {
  const { workflows } = setUp();
  const seen = [];
  workflows.handle(Child, (n, ctx) => seen.push(n) && [n, ctx.metadata]);
  workflows.handle(Flow, (_input, ctx) => Promise.all(range(20).map((n) => ctx.invokeAndWait(`child ${n}`, Child, n))));
  const run = await workflows.start(Flow, 1, { metadata: "acme" });
  await workflows.drain({ concurrency: 1 });
  expect([await run.result(), seen.length]).toEqual([range(20).map((n) => [n, "acme"]), 20]);
});

test("parents whose children finish while they are suspending all resume", async () => {
  const { workflows, twin } = setUp();
  await twin()
    .handle(Child, (n) => n)
    .work();
  await workflows
    .handle(Flow, (n, ctx) => Promise.all(["a", "b"].map((name) => ctx.invokeAndWait(name, Child, n))))
    .work();
  const runs = await workflows.startMany(Flow, range(200));
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(range(200).map((n) => [n, n]));
});

test("a parent can catch its child's failure", async () => {
  const { workflows, resultOf } = setUp();
  workflows.handle(Child, () => Promise.reject(new PermanentError("out of stock")));
  expect(await resultOf((_input, ctx) => ctx.invokeAndWait("ship", Child, 1).catch((error) => error))).toEqual(
    new PermanentError("out of stock"),
  );
});

test("a cancel reaches all the way down, and a cancelled child throws in its parent", async () => {
  const { workflows, launch, schema } = setUp();
  workflows.handle(Child, (depth, ctx) =>
    depth < 3 ? ctx.invokeAndWait("next", Child, depth + 1, { id: `depth ${depth + 1}` }) : ctx.sleep("long", "1h"),
  );
  const run = await launch((_input, ctx) =>
    ctx.invokeAndWait("next", Child, 1, { id: "depth 1" }).catch((error) => error),
  );
  await until(workflows.run("depth 3"), "suspended");
  expect(await workflows.run("depth 1").cancel()).toBe(true);
  expect(await run.result()).toBeInstanceOf(CancelledError);
  await eventually(async () => expect(await workflows.stats()).toMatchObject({ cancelled: 3, completed: 1 }));
  expect(await rowsIn(schema, "waits")).toBe(0);
});

test("a child cannot take another run's id", async () => {
  const { workflows, resultOf } = setUp();
  await workflows.start(Child, 1, { id: "taken" });
  await expect(resultOf((_input, ctx) => ctx.invokeAndWait("ship", Child, 2, { id: "taken" }))).rejects.toThrow(
    "taken by another run",
  );
});

test.each([
  ["invokeManyAndWait", 2, (inputs, ctx) => ctx.invokeManyAndWait("all", Child, inputs)],
  ["Promise.all", 100, (inputs, ctx) => Promise.all(inputs.map((n) => ctx.invokeAndWait(`child ${n}`, Child, n)))],
])(
  "a fan-out to 10,000 children by %s runs the parent at most %i times",
  { timeout: 120_000 },
  async (_, most, handler) => {
    const { workflows, twin } = setUp();
    let passes = 0;
    await twin()
      .handle(Child, (n) => n * 2)
      .work();
    await workflows.handle(Flow, (count, ctx) => ++passes && handler(range(count), ctx)).work();
    expect(await (await workflows.start(Flow, 10_000)).result()).toEqual(range(10_000).map((n) => n * 2));
    expect(passes).toBeLessThanOrEqual(most);
  },
);

test("invokeManyAndWait waits for all, then throws the first failure or gives each outcome", async () => {
  const { workflows, resultOf } = setUp();
  workflows.handle(Child, (n, ctx) =>
    n === 0 ? Promise.reject(new PermanentError("no")) : ctx.sleep("nap", 50).then(() => n),
  );
  const result = await resultOf(async (_input, ctx) => [
    await ctx.invokeManyAndWait("strict", Child, [1, 0]).catch((error) => error.message),
    await ctx.invokeManyAndWait("settled", Child, [1, 0], { settled: true }),
    await ctx.invokeManyAndWait("none", Child, []),
  ]);
  expect(result).toEqual([
    "no",
    [
      { status: "fulfilled", value: 1 },
      { status: "rejected", reason: new PermanentError("no") },
    ],
    [],
  ]);
  expect(await counts(workflows)).toEqual({ completed: 3, failed: 2 });
});

test("a failing parent cancels the children that it waits for, and its replay takes up the same ones", async () => {
  const { workflows, launch } = setUp();
  const calls = [];
  let broken = true;
  workflows.handle(Child, async (name, ctx) => {
    await ctx.step("begin", () => calls.push(name));
    if (name === "quick" || !broken) return name;
    await ctx.waitForSignal("go", "go");
    throw new PermanentError("no");
  });
  const names = ["quick", "bad", "slow"];
  const run = await launch((_input, ctx) =>
    Promise.all(names.map((name) => ctx.invokeAndWait(name, Child, name, name === "bad" ? { id: name } : {}))),
  );
  await eventually(async () => expect(await counts(workflows)).toEqual({ completed: 1, suspended: 3 }));
  await workflows.run("bad").signal("go");
  await eventually(async () => expect(await counts(workflows)).toEqual({ completed: 1, failed: 2, cancelled: 1 }));
  broken = false;
  await run.replay();
  expect([await run.result(), calls.length, await counts(workflows)]).toEqual([names, 3, { completed: 4 }]);
});

test("a run that was only invoked outlives its parent's cancel", async () => {
  const { workflows, launch } = setUp();
  const run = await launch((_input, ctx) => ctx.invoke("child", Child, 1).then(() => ctx.sleep("long", "1h")));
  await until(run, "suspended");
  await run.cancel();
  expect((await workflows.list({ parent: run.id })).items).toMatchObject([{ name: "child", status: "queued" }]);
});
