import { eventually, range } from "@scallion/harness";
import { expect, test } from "vitest";
import { CancelledError, PermanentError } from "../dist/index.js";
import { Child, Flow, rowsIn, setUp, until } from "./support.ts";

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
