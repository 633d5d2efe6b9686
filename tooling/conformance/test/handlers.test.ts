import { aborted, eventually, latch, range } from "@scallion/harness";
import { PermanentError, TimeoutError, ValidationError } from "@scallion/kernel";
import { expect, test } from "vitest";
import { z } from "zod";
import { counts, onJobsAndRuns, until } from "./work.ts";

onJobsAndRuns(({ setUp, define, Work, Other }) => {
  test("a batch has up to `size` jobs, and each gets its own result", async () => {
    const { engine } = setUp();
    const sizes = [];
    const jobs = await engine.sendMany(Work, range(20));
    engine.handleBatch(Work, (items) => sizes.push(items.length) && items.map(({ input }) => input * 2), {
      size: 10,
      wait: "1h",
    });
    const worker = await engine.work();
    expect(await Promise.all(jobs.map((job) => job.result()))).toEqual(range(20).map((n) => n * 2));
    await worker.stop();
    // A drain waits for nothing, so its batches are whatever each claim brings.
    await engine.sendOne(Work, 20);
    await engine.drain();
    expect(sizes).toEqual([10, 10, 1]);
  });

  test("a batch waits to fill, but only for `wait`", async () => {
    const { engine } = setUp();
    const batches = [];
    await engine
      .handleBatch(Work, (items) => void batches.push(items.map(({ input }) => input)), { size: 3, wait: "1s" })
      .work();
    for (const n of range(3)) await engine.sendOne(Work, n);
    await (await engine.sendOne(Work, 3)).result();
    expect(batches).toEqual([[0, 1, 2], [3]]);
  });

  test("an item that fails or is invalid does so alone, and has its own hooks", async () => {
    const { engine, twin } = setUp();
    const [Checked, log] = [define("work", { input: z.number() }), []];
    const jobs = await twin().sendMany(Work, [1, 2, "three"]);
    engine.use({
      aroundBatch: (batch, next) => log.push(`batch ${batch.items.length}`) && next(),
      afterProcessed: (ctx) => log.push(`${ctx.input} ${ctx.outcome}`),
    });
    engine.handleBatch(
      Checked,
      (items) => items.find(({ input, attempt }) => input === 2 && attempt === 1)?.fail(new Error("once")),
      { backoff: 0, size: 2, wait: "1s" },
    );
    await engine.work();
    await Promise.all([jobs[0].result(), jobs[1].result()]);
    await expect(jobs[2].result()).rejects.toThrow(ValidationError);
    await engine.close();
    expect(log.sort()).toEqual(["1 completed", "2 completed", "2 failed", "batch 1", "batch 2", "three failed"]);
  });

  test("a batch's timeout fails all its jobs, and cancelling one leaves the others", async () => {
    const { engine } = setUp();
    const [started, finish] = [latch(), latch()];
    const [slow, quick] = [await engine.sendMany(Work, range(2)), await engine.sendMany(Other, range(2))];
    engine.handleBatch(Work, (_items, batch) => aborted(batch.signal), { timeout: 20, attempts: 1 });
    await engine.handleBatch(Other, (_items, batch) => started.open(batch) || finish, { size: 2, wait: "1h" }).work();
    for (const job of slow) await expect(job.result()).rejects.toThrow(TimeoutError);
    const batch = await started;
    await quick[0].cancel();
    finish.open(["a", "b"]);
    expect([await quick[1].result(), await quick[0].status(), batch.signal.aborted]).toEqual(["b", "cancelled", false]);
  });

  test("work() logs once the middleware that a batch skips, and refuses if it is required", async () => {
    const { engine, lines } = setUp();
    await engine
      .use(function tenancy(_ctx, next) {
        return next();
      })
      .handleBatch(Work, () => {})
      .drain();
    await engine.drain();
    expect(lines.filter(({ fields }) => fields.skipped)).toMatchObject([
      { level: "warn", fields: { skipped: ["tenancy"] } },
    ]);
    await expect(
      engine.use({ name: "guard", required: true, aroundAttempt: (_ctx, next) => next() }).work(),
    ).rejects.toThrow(/guard/);
  });

  test("batches and single jobs of one queue run side by side", async () => {
    const { engine } = setUp();
    await engine.sendMany(range(600).map((n) => ({ task: n % 2 ? Work : Other, input: n })));
    await engine
      .handleBatch(Work, () => {})
      .handle(Other, () => {})
      .drain();
    expect(await counts(engine)).toEqual({ completed: 600 });
  });

  test("dead letters can be filtered, and replayed with an edited input", async () => {
    const { engine } = setUp();
    const Checked = define("work", { input: z.number() });
    engine.handle(Checked, (n, ctx) =>
      n < 0 ? Promise.reject(new PermanentError(`bad ${n}`)) : [n, ctx.headers, ctx.attempt],
    );
    const [first, second] = await engine.sendMany(
      [-1, -2].map((input) => ({ task: Checked, input, options: { key: `k${input}`, headers: { h: 1 } } })),
    );
    await engine.drain();
    expect(await engine.deadLetters.list({ key: "k-2" })).toMatchObject([{ id: second.id, key: "k-2", input: -2 }]);
    expect(await engine.deadLetters.list({ where: ({ error }) => error.message === "bad -1" })).toMatchObject([
      { id: first.id },
    ]);
    await expect(engine.deadLetters.replay(first.id, { input: "text" })).rejects.toThrow(ValidationError);
    await expect(engine.deadLetters.replay({}, { input: 1 })).rejects.toThrow(/one dead letter/);
    expect(await engine.deadLetters.replay(first.id, { input: 7 })).toBe(1);
    await engine.drain();
    expect([await first.result(), await engine.deadLetters.delete({}), await counts(engine)]).toEqual([
      [7, { h: 1 }, 1],
      1,
      { completed: 1 },
    ]);
  });

  test("workers() shows who is alive and what each holds", async () => {
    const { engine, twin } = setUp();
    const worker = await twin()
      .handle(Work, (_input, ctx) => aborted(ctx.signal))
      .work();
    const job = await engine.sendOne(Work, 1);
    await until(job, "running");
    const { worker: id } = await job.info();
    expect(await engine.workers()).toMatchObject([
      { id, host: expect.any(String), pid: process.pid, names: ["work"], held: [job.id], seenAt: expect.any(Date) },
    ]);
    await worker.stop({ timeout: 0 });
    await eventually(async () => expect(await engine.workers()).toEqual([]));
  });
});
