import { range } from "@scallion/harness";
import { defineStream, defineTask, defineWorkflow, NotFoundError } from "@scallion/sdk";
import { expect, test } from "vitest";
import { setUp } from "./support.ts";

const [Mail, Log] = [defineTask("mail"), defineTask("log")];
const [Checkout, Ship] = [defineWorkflow("checkout"), defineWorkflow("ship")];
const [Orders, Invoices] = [defineStream("orders", { partitions: 3 }), defineStream("invoices")];

const outline = ({ kind, name, group, info, children, truncated }, indent = "") => [
  `${indent}${[kind, name, group, info ? info.status : "gone", truncated && "..."].filter(Boolean).join(" ")}`,
  ...children.flatMap((child) => outline(child, `${indent}  `)),
];

test("inspect follows one order through every engine", async () => {
  const { app, place } = setUp();
  app.handle(Log, () => {}).handle(Ship, () => {});
  app.handle(Mail, async () => void (await app.enqueue(Log, 0)));
  app.handle(Checkout, async (_order, ctx) => {
    await ctx.call("confirm", Mail, 0);
    await ctx.invokeAndWait("ship", Ship, 0);
    await ctx.invoke("restock", Ship, 0);
    await ctx.step("by hand", async () => void (await app.start(Ship, 0)));
    await ctx.publish("done", Orders, 0);
    await ctx.enqueue("remind", Log, 0, { delay: "1h" });
  });
  app.subscribe(Orders, () => "invoice", { group: "billing", publishTo: Invoices });
  app.startFrom(Invoices, Ship, { group: "post" });
  const run = await app.start(Checkout, 0);
  await app.drain();
  await app.close();

  const { app: other } = setUp({}, place);
  const tree = await other.inspect(run.id);
  expect(outline(tree)).toEqual([
    "workflow checkout completed",
    "  step confirm completed",
    "    task mail completed",
    "      task log completed",
    "  step ship completed",
    "    workflow ship completed",
    "  step restock completed",
    "    workflow ship completed",
    "  step by hand completed",
    "  step done completed",
    "    message orders",
    "      message invoices billing",
    "        workflow ship post completed",
    "  step remind completed",
    "    task log scheduled",
    "  workflow ship completed",
  ]);
  const [job, message] = [tree.children[0].children[0], tree.children[4].children[0]];
  expect(await other.inspect(job.id)).toEqual(job);
  expect(await other.inspect(message.id, { queue: "orders" })).toEqual(message);
  await other.queue.job(job.id).delete();
  expect(outline(await other.inspect(run.id)).slice(2, 4)).toEqual(["    task mail gone", "      task log completed"]);
  await expect(other.inspect(job.id)).rejects.toThrow(NotFoundError);
});

test("a tree is bounded, and work that sends itself is shown once", async () => {
  const { app } = setUp();
  app.handle(Mail, async () => {
    // Neither the job itself nor a send that is made again may use up the room.
    for (const _ of range(3)) await app.enqueue(Mail, 0, { id: "a" });
    for (const id of ["0", "0", "0", "1", "2", "3", "4"]) await app.enqueue(Log, 0, { id });
  });
  await app.enqueue(Mail, 0, { id: "a" });
  await app.drain();
  expect(outline(await app.inspect("a"))).toEqual(["task mail completed", ...range(5).map(() => "  task log queued")]);
  expect(outline(await app.inspect("a", { limit: 3 }))).toEqual([
    "task mail completed ...",
    "  task log queued",
    "  task log queued",
  ]);
});

test("a run's children are all shown, even if they are more than a page", async () => {
  const { app } = setUp();
  app.handle(Checkout, (_order, ctx) => ctx.step("fan out", async () => void (await app.startMany(Ship, range(1001)))));
  const run = await app.start(Checkout, 0);
  await app.drain();
  const { children, truncated } = await app.inspect(run.id, { limit: 2000 });
  expect([children.filter(({ kind }) => kind === "workflow").length, truncated]).toEqual([1001, false]);
});

test.each([
  [4, [0, 0, 1, 1, 1]],
  [0, [0, 0, 0, 0, 0]],
])("with a lineage of %i, only the latest sends are remembered", async (lineage, expected) => {
  const { app } = setUp({ lineage });
  app.handle(Mail, async () => void (await app.enqueue(Log, 0)));
  const ids = range(5).map(String);
  for (const id of ids) {
    await app.enqueue(Mail, 0, { id });
    await app.drain();
  }
  expect(await Promise.all(ids.map(async (id) => (await app.inspect(id)).children.length))).toEqual(expected);
});
