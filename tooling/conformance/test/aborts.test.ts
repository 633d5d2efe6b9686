import { aborted, forever, latch } from "@scallion/harness";
import { CancelledError, ReleasedError, TimeoutError } from "@scallion/kernel";
import { expect, test } from "vitest";
import { onEachEngine } from "./support.ts";

/** Records what a middleware sees of the `next()` that it wraps. */
function watch(it) {
  const seen = [];
  it.engine.use(async (ctx, next) => {
    const note = (next) => seen.push({ next, outcome: ctx.outcome, aborted: ctx.signal.aborted });
    return next().then(
      () => void note("resolves"),
      (error) => {
        note(error.constructor);
        throw error;
      },
    );
  });
  return seen;
}

onEachEngine(({ driver, setUp, resolvesOnAbort }) => {
  const row = (outcome, error) => ({ outcome, aborted: true, next: resolvesOnAbort ? "resolves" : error });

  test("a return resolves and a throw rejects, with the signal live", async () => {
    const it = setUp();
    const seen = watch(it);
    it.handle((input) => (input ? Promise.reject(new RangeError("no")) : undefined), { attempts: 1 });
    await it.run(false);
    await it.run(true);
    expect(seen).toEqual([
      { outcome: "completed", aborted: false, next: "resolves" },
      { outcome: "failed", aborted: false, next: RangeError },
    ]);
  });

  test("a timeout settles next() although the handler ignores its signal, and is retried", async () => {
    const it = setUp();
    const seen = watch(it);
    it.handle((_input, ctx) => (ctx.attempt === 1 ? forever() : "second"), { timeout: 30, backoff: 0 });
    const sent = await it.send();
    await it.engine.work({ concurrency: 2 });
    await it.untilStored(2);
    expect(seen[0]).toEqual(row("timed-out", TimeoutError));
    expect(it.stored).toMatchObject([
      { outcome: "timed-out", error: expect.any(TimeoutError) },
      { outcome: "completed" },
    ]);
    expect(await it.resultOf(sent)).toBe("second");
  });

  test("a timeout covers the handler alone", async () => {
    const it = setUp();
    it.engine.use(async (_ctx, next) => {
      await new Promise((resolve) => setTimeout(resolve, 100));
      return next();
    });
    it.handle(() => "in time", { timeout: 20 });
    await it.run();
    expect(it.outcomes()).toEqual(["completed"]);
  });

  test(`middleware ${resolvesOnAbort ? "cannot overrule" : "may catch"} a timeout`, async () => {
    const it = setUp();
    it.engine.use((_ctx, next) => next().then(...Array(2).fill(() => "fallback")));
    it.handle((_input, ctx) => aborted(ctx.signal), { timeout: 10, attempts: 1 });
    await it.run();
    expect(it.outcomes()).toEqual([resolvesOnAbort ? "timed-out" : "completed"]);
  });

  test("aborted code keeps its slot until it stops", async () => {
    const it = setUp();
    const [order, stubborn] = [[], latch()];
    const ignoreSignal = () => stubborn.then(() => order.push("first stopped"));
    it.handle(
      (input, ctx) => (input === "second" ? order.push(input) : (ctx.step?.("slow", ignoreSignal) ?? ignoreSignal())),
      { timeout: 20, attempts: 1 },
    );
    await it.sendMany(["first", "second"]);
    await it.engine.work({ concurrency: 1 });
    await it.untilStored(1);
    expect(await it.open()).toBe(1);
    stubborn.open();
    await it.untilStored(2);
    expect(order).toEqual(["first stopped", "second"]);
  });

  test("work that is handed back at shutdown runs again, with no attempt spent", async () => {
    const it = setUp();
    const seen = watch(it);
    const started = latch();
    let calls = 0;
    it.handle(() => (calls++ === 0 ? started.open() || forever() : "done"), { attempts: 1 });
    const sent = await it.send();
    const worker = await it.engine.work();
    await started;
    expect(await worker.stop({ timeout: 0 })).toEqual({ abandoned: [sent.id] });
    await it.engine.drain();
    expect(seen[0]).toEqual(row("released", ReleasedError));
    expect(it.stored).toMatchObject([
      { outcome: "released", error: expect.any(ReleasedError) },
      { outcome: "completed", attempt: 1 },
    ]);
  });

  test("an abort wins over what middleware does next, and next() starts no handler", async () => {
    const it = setUp();
    const entered = latch();
    let ran = false;
    it.engine.use(async (ctx, next) => {
      entered.open();
      await aborted(ctx.signal);
      await next().catch(() => {});
      return "overruled";
    });
    it.handle(() => {
      ran = true;
    });
    await it.send();
    const worker = await it.engine.work();
    await entered;
    await worker.stop({ timeout: 0 });
    expect([ran, it.outcomes(), await it.open()]).toEqual([false, ["released"], 1]);
  });

  if (driver.name === "streams") return;

  test("a cancel from another engine aborts the handler, and is never retried", async () => {
    const it = setUp();
    const seen = watch(it);
    const started = latch();
    const errors = [];
    it.engine.onError(({ error }) => errors.push(error));
    it.handle(() => started.open() || forever(), { backoff: 0 });
    const sent = await setUp({ place: it.place }).send();
    await it.engine.work();
    await started;
    expect([await sent.cancel(), await sent.cancel()]).toEqual([true, false]);
    await it.untilStored(1);
    expect(seen).toEqual([row("cancelled", CancelledError)]);
    expect([it.outcomes(), errors, await it.open()]).toEqual([["cancelled"], [], 0]);
    await expect(it.resultOf(sent)).rejects.toThrow(CancelledError);
  });

  test("a result that comes after the cancel is refused", async () => {
    const it = setUp();
    const self = latch();
    it.handle(async () => (await (await self).cancel()) && "too late");
    self.open(await it.send());
    await it.engine.drain();
    expect(it.outcomes()).toEqual(["cancelled"]);
    await expect(it.resultOf(await self)).rejects.toThrow(CancelledError);
  });
});
