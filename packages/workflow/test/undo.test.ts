import { aborted, addresses, eventually, faultyLink, forever, latch, pooled } from "@scallion/harness";
import { expect, test } from "vitest";
import { CancelledError, PermanentError } from "../dist/index.js";
import { Child, counts, Flow, setUp, until } from "./support.ts";

/** A bank that honours idempotency keys. `book` has each movement of money once. */
function bank() {
  const [book, keys] = [[], new Set()];
  const move = (what, { idempotencyKey }) => {
    if (!keys.has(idempotencyKey)) book.push(what);
    keys.add(idempotencyKey);
    return `${what} receipt`;
  };
  const paid = (ctx, name, options) =>
    ctx.step(name, (step) => move(name, step), { undo: (receipt, step) => move(`undo ${receipt}`, step), ...options });
  return { book, move, paid };
}

test("a cancel runs the undos, latest first, through the middleware, and starts no new step", async () => {
  const { workflows, twin } = setUp();
  const [{ book, paid }, passes] = [bank(), []];
  workflows.use((ctx, next) => next().finally(() => passes.push([ctx.undoing, ctx.outcome])));
  workflows.handle(Flow, async (_input, ctx) => {
    await paid(ctx, "charge");
    await paid(ctx, "reserve");
    await ctx.sleep("cool-off", "1h").catch(() => {});
    await paid(ctx, "ship");
  });
  const run = await twin().start(Flow);
  await workflows.drain();
  expect([await run.cancel(), await run.status(), await run.cancel()]).toEqual([true, "undoing", false]);
  await workflows.drain();
  await expect(run.result()).rejects.toThrow(CancelledError);
  expect(book).toEqual(["charge", "reserve", "undo reserve receipt", "undo charge receipt"]);
  expect(passes).toEqual([
    [false, "suspended"],
    [true, "cancelled"],
  ]);
});

test("a charge that is in flight at the cancel and ignores its signal is recorded, then undone, once", async () => {
  const { launch } = setUp();
  const [signalled, finish, calls] = [latch(), latch(), []];
  const charge = (step) => calls.push("charge") && aborted(step.signal).then(() => signalled.open() || finish);
  const run = await launch(async (_input, ctx) => {
    await ctx.step("charge", charge, { undo: (id) => calls.push(`refund ${id}`) });
    await ctx.step("ship", () => calls.push("ship"));
  });
  await eventually(() => expect(calls).toEqual(["charge"]));
  await run.cancel();
  await signalled;
  // Longer than the 5 s that any other aborted code gets.
  await new Promise((resolve) => setTimeout(resolve, 5500));
  expect(await run.status()).toBe("undoing");
  finish.open("ch_1");
  await until(run, "cancelled");
  expect(calls).toEqual(["charge", "refund ch_1"]);
});

test("a step with no undo that never stops holds up a cancel only for a while", async () => {
  const [{ book, paid }, started] = [bank(), latch()];
  const run = await setUp().launch((_input, ctx) =>
    paid(ctx, "charge").then(() => ctx.step("stuck", () => started.open() || forever())),
  );
  await started;
  await run.cancel();
  await until(run, "cancelled");
  expect(book).toEqual(["charge", "undo charge receipt"]);
});

test.skipIf(pooled)("a charge that a crash left in doubt is settled by its key, and then undone", async () => {
  const [link, { workflows, twin }] = [await faultyLink(addresses.postgres), setUp()];
  const [{ book, move }, charged] = [bank(), latch()];
  const handler = (crashes) => (_input, ctx) =>
    ctx.step(
      "charge",
      (step) => (crashes ? move("charge", step) && (charged.open() || forever()) : move("charge", step)),
      { undo: (receipt, step) => move(`undo ${receipt}`, step) },
    );
  const run = await workflows.start(Flow);
  await twin({ postgres: link.url }).handle(Flow, handler(true)).work();
  await charged;
  link.cut();
  await run.cancel();
  await workflows.handle(Flow, handler(false)).work();
  await until(run, "cancelled");
  expect(book).toEqual(["charge", "undo charge receipt"]);
});

test("a second worker that starts mid-step leaves the run alone", async () => {
  const { workflows, twin } = setUp();
  const [finish, calls] = [latch(), []];
  const handler = (_input, ctx) => ctx.step("charge", () => calls.push("charge") && finish);
  await workflows.handle(Flow, handler).work();
  const run = await workflows.start(Flow);
  await eventually(() => expect(calls).toHaveLength(1));
  await twin().handle(Flow, handler).drain();
  finish.open("once");
  expect([await run.result(), calls]).toEqual(["once", ["charge"]]);
});

test("a failed run is undone, and a replay charges under a new key and refunds nothing more", async () => {
  const { workflows, launch } = setUp();
  const [{ book, paid, move }, errors] = [bank(), []];
  workflows.onError(({ step }) => errors.push(step));
  let broken = true;
  const run = await launch(async (_input, ctx) => {
    await ctx.step("note", (step) => move("note", step));
    await paid(ctx, "charge");
    await ctx.step("mail", (step) => (broken ? Promise.reject(new PermanentError("bounced")) : move("mail", step)));
  });
  await expect(run.result()).rejects.toThrow("bounced");
  await workflows.deadLetters.replay(run.id);
  await expect(run.result()).rejects.toThrow("bounced");
  broken = false;
  await run.replay();
  await run.result();
  const refunded = ["charge", "undo charge receipt"];
  expect([book, errors]).toEqual([
    ["note", ...refunded, ...refunded, "charge", "mail"],
    ["mail", "mail"],
  ]);
});

test("a failure signals the steps beside it, and undoes those that still succeed", async () => {
  const calls = [];
  const undoable = (ctx, name, body) =>
    ctx.step(name, (step) => aborted(step.signal).then(body), { undo: () => calls.push(name) });
  const handler = (_input, ctx) =>
    Promise.all([
      undoable(ctx, "succeeds", () => "done"),
      undoable(ctx, "gives up", (reason) => Promise.reject(reason)),
      ctx.sleep("later", 100).then(() => Promise.reject(new PermanentError("no"))),
    ]);
  await expect(setUp().resultOf(handler)).rejects.toThrow("no");
  expect(calls).toEqual(["succeeds"]);
});

test("an undo is retried like a step; once exhausted it dead-letters the run, and a replay finishes the undoing", async () => {
  const { workflows, launch } = setUp();
  const [{ book, paid }, tries] = [bank(), []];
  const run = await launch(async (_input, ctx) => {
    await paid(ctx, "first");
    await paid(ctx, "second", {
      attempts: 2,
      backoff: 20,
      undo: (_receipt, step) =>
        tries.push(step.idempotencyKey) < 3 ? Promise.reject(new Error("bank down")) : undefined,
    });
    await paid(ctx, "third");
    await ctx.sleep("long", "1h");
  });
  await until(run, "suspended");
  await run.cancel();
  await expect(run.result()).rejects.toThrow("bank down");
  expect((await run.steps()).map(({ undo }) => [undo?.status, undo?.attempts.length])).toEqual([
    [undefined, undefined],
    ["failed", 2],
    ["completed", 1],
  ]);
  await expect(run.replay({ from: "first" })).rejects.toThrow(/undos must finish/);
  await workflows.deadLetters.replay(run.id);
  await until(run, "cancelled");
  expect([book.slice(3), tries.length, new Set(tries).size]).toEqual([
    ["undo third receipt", "undo first receipt"],
    3,
    1,
  ]);
});

test("if a deploy leaves a step out of reach, the run is dead-lettered rather than keep the money", async () => {
  const { workflows, twin } = setUp();
  const { book, paid } = bank();
  const original = (_input, ctx) => paid(ctx, "charge").then(() => ctx.sleep("long", "1h"));
  const run = await workflows.start(Flow);
  await workflows.handle(Flow, original).drain();
  await run.cancel();
  await twin()
    .handle(Flow, (input, ctx) => ctx.step("new", () => book.push("new")).then(() => original(input, ctx)))
    .drain();
  await expect(run.result()).rejects.toThrow(/Cannot undo "charge"/);
  await run.replay();
  await workflows.drain();
  expect([await run.status(), book]).toEqual(["cancelled", ["charge", "undo charge receipt"]]);
});

test("a cancel undoes awaited children too, and a run with steps to undo cannot just be deleted", async () => {
  const { workflows, launch } = setUp();
  const { book, paid } = bank();
  workflows.handle(Child, (_input, ctx) => paid(ctx, "reserve").then(() => ctx.sleep("long", "1h")));
  const run = await launch((_input, ctx) => paid(ctx, "charge").then(() => ctx.invokeAndWait("ship", Child)));
  await eventually(async () => expect(await counts(workflows)).toEqual({ suspended: 2 }));
  await expect(run.delete()).rejects.toThrow(/steps to undo/);
  await run.cancel();
  await eventually(async () => expect(await counts(workflows)).toEqual({ cancelled: 2 }));
  expect([book.slice(2).sort(), await run.delete()]).toEqual([["undo charge receipt", "undo reserve receipt"], true]);
});

test("middleware that skips the handler cannot make a run end with its undos undone", async () => {
  const { workflows, launch } = setUp();
  workflows.use((ctx, next) => (ctx.undoing ? "skipped" : next()));
  const run = await launch((_input, ctx) =>
    bank()
      .paid(ctx, "charge")
      .then(() => ctx.sleep("long", "1h")),
  );
  await until(run, "suspended");
  await run.cancel();
  await expect(run.result()).rejects.toThrow(/before the run's undos/);
});

test.each([
  ["is cancelled in the backoff", { backoff: "1h" }, "cancelled"],
  ["has no attempt left", { attempts: 1 }, "failed"],
])("a charge stays in doubt if its rerun fails and it then %s", async (_, options, status) => {
  const { workflows, twin } = setUp();
  const [{ book, move }, charged] = [bank(), latch()];
  const tries = [
    (step) => move("charge", step) && (charged.open() || forever()),
    () => Promise.reject(new Error("in progress")),
  ];
  const handler = (_input, ctx) =>
    ctx.step("charge", (step) => (tries.shift() ?? ((own) => move("charge", own)))(step), {
      undo: (receipt, step) => move(`undo ${receipt}`, step),
      ...options,
    });
  const run = await workflows.start(Flow);
  const worker = await twin().handle(Flow, handler).work();
  await charged;
  await worker.stop({ timeout: 0 });
  await workflows.handle(Flow, handler).drain();
  await run.cancel();
  await workflows.drain();
  expect([await run.status(), book]).toEqual([status, ["charge", "undo charge receipt"]]);
});

test("a step whose result cannot be stored is undone with it, and a replay has a new key", async () => {
  const [{ book, move }, results] = [bank(), [{ id: "ch_1", method() {} }, { id: "ch_2" }]];
  const run = await setUp().launch((_input, ctx) =>
    ctx.step("charge", (step) => move("charge", step) && results.shift(), {
      undo: ({ id }, step) => move(`undo ${id}`, step),
    }),
  );
  await expect(run.result()).rejects.toThrow(/Cannot store/);
  await run.replay();
  expect([await run.result(), book]).toEqual([{ id: "ch_2" }, ["charge", "undo ch_1", "charge"]]);
});

test("a step that won a race and was undone wins it again on replay", async () => {
  const { book, paid } = bank();
  let broken = true;
  const run = await setUp().launch(async (_input, ctx) => {
    const limit = ctx.sleep("limit", 500).then(() => "gave up");
    const winner = await Promise.race([paid(ctx, "charge"), limit]);
    await limit;
    await ctx.sleep("resume", 50);
    return broken ? Promise.reject(new PermanentError("no")) : winner;
  });
  await expect(run.result()).rejects.toThrow("no");
  broken = false;
  await run.replay();
  expect([await run.result(), book]).toEqual(["charge receipt", ["charge", "undo charge receipt", "charge"]]);
});

test("a replay waits for a child that is still being undone, then gives it the new input", async () => {
  const { workflows, launch } = setUp();
  const [shipped, released, charges] = [[], latch(), ["ch_1", "ch_2"]];
  workflows.handle(Child, async (charge, ctx) => {
    await ctx.step("ship", () => shipped.push(charge), { undo: () => released });
    return charge === "ch_1" ? ctx.sleep("long", "1h") : charge;
  });
  const run = await launch(async (_input, ctx) =>
    ctx.invokeAndWait("ship", Child, await ctx.step("charge", () => charges.shift(), { undo: () => {} })),
  );
  await eventually(async () => expect(await counts(workflows)).toEqual({ suspended: 2 }));
  await run.cancel();
  await until(run, "cancelled");
  await run.replay();
  expect(await run.status()).toBe("suspended");
  released.open();
  expect([await run.result(), shipped]).toEqual(["ch_2", ["ch_1", "ch_2"]]);
});

test("an undo that a deploy adds counts for a step that had already run", async () => {
  const { workflows, twin } = setUp();
  const { book, paid } = bank();
  const version = (options) => (_input, ctx) =>
    paid(ctx, "charge", options)
      .then(() => ctx.waitForSignal("go", "go"))
      .then(() => ctx.sleep("long", "1h"));
  const run = await workflows.start(Flow);
  await twin()
    .handle(Flow, version({ undo: undefined }))
    .drain();
  await run.signal("go");
  await workflows.handle(Flow, version()).drain();
  await run.cancel();
  await workflows.drain();
  expect(book).toEqual(["charge", "undo charge receipt"]);
});
