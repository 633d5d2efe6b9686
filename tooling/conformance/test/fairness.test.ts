import { setImmediate as turn } from "node:timers/promises";
import { eventually, forever, gated, latch, range, seeded } from "@scallion/harness";
import fc from "fast-check";
import { expect, test } from "vitest";
import { counts, onJobsAndRuns, until } from "./work.ts";

onJobsAndRuns(({ setUp, Work, Other }) => {
  const keyed = (inputs, task = Work) => inputs.map((input) => ({ task, input, options: { key: input[0] } }));

  /** Works with three workers, and gives the most that ever ran at once in each group. */
  async function peaks(twin, groupOf, options) {
    const [now, most] = [{}, {}];
    const handler = async (input) => {
      const group = groupOf(input);
      now[group] = (now[group] ?? 0) + 1;
      most[group] = Math.max(most[group] ?? 0, now[group]);
      await new Promise((resolve) => setTimeout(resolve, 5));
      now[group]--;
    };
    await Promise.all(range(3).map(() => twin().handle(Work, handler, options).handle(Other, handler).drain()));
    return most;
  }

  test("keys take turns", async () => {
    const { engine } = setUp();
    const seen = [];
    await engine.sendMany(keyed(["a1", "a2", "a3", "a4", "b1", "b2", "c1"]));
    await engine.handle(Work, (input) => void seen.push(input)).drain({ concurrency: 1 });
    expect(seen.join(" ")).toBe("a1 b1 c1 a2 b2 a3 a4");
  });

  test("a small tenant waits for none of a large one's backlog", async () => {
    const { engine } = setUp();
    await engine.sendMany(Work, Array(100_000).fill("large"), { key: "large" });
    const small = await engine.sendMany(Work, Array(10).fill("small"), { key: "small" });
    await engine.handle(Work, (input) => (input === "large" ? forever() : input), { perKey: 2 }).work();
    await Promise.all(small.map((job) => job.result()));
    expect(await counts(engine)).toEqual({ completed: 10, running: 2, queued: 99_998 });
  });

  test("perKey holds across workers, and leaves work with no key alone", async () => {
    const { engine, twin } = setUp();
    await engine.sendMany(keyed(range(90).map((n) => `${"abc"[n % 3]}${n}`)));
    await engine.sendMany(Work, Array(30).fill("-"));
    const { "-": keyless, ...keys } = await peaks(twin, (input) => input[0], { perKey: 2 });
    expect([keys, keyless > 2, await counts(engine)]).toEqual([{ a: 2, b: 2, c: 2 }, true, { completed: 120 }]);
  });

  test("a task's globalConcurrency holds across workers and keys, and other tasks go on", async () => {
    const { engine, twin } = setUp();
    await engine.sendMany(Work, Array(40).fill("work"));
    await engine.sendMany(Work, Array(20).fill("work"), { key: "a" });
    await engine.sendMany(Other, Array(60).fill("other"));
    const { work, other } = await peaks(twin, (input) => input, { globalConcurrency: 3 });
    expect([work, other > 3, await counts(engine)]).toEqual([3, true, { completed: 120 }]);
  });

  test("a queue's globalConcurrency holds for all its tasks together", async () => {
    const { engine, twin } = setUp({ globalConcurrency: 4 });
    await engine.sendMany(
      range(80).map((n) => ({ task: n % 2 ? Work : Other, input: n, options: { priority: n % 3 } })),
    );
    expect([await peaks(twin, () => "all"), await counts(engine)]).toEqual([{ all: 4 }, { completed: 80 }]);
  });

  test.each([
    ["the queue", { rate: { limit: 3, per: "1h" } }, {}, 3],
    ["a task", {}, { rate: { limit: 3, per: "1h" } }, 3],
    ["each key", {}, { ratePerKey: { limit: 3, per: "1h" } }, 6],
  ])("a rate on %s holds across workers, and what waits holds no slot", async (_, engineOptions, options, allowed) => {
    const { engine, twin } = setUp(engineOptions);
    for (const _ of range(3))
      await twin()
        .handle(Work, () => {}, options)
        .work();
    await engine.sendMany(keyed(range(20).map((n) => `${"ab"[n % 2]}${n}`)));
    await eventually(async () => expect(await counts(engine)).toEqual({ completed: allowed, queued: 20 - allowed }));
    // By the time that this has expired, every worker has had a heartbeat and looked again.
    await until(await engine.sendOne(Other, 0, { expiresIn: 1200 }), "expired");
    expect(await counts(engine)).toEqual({ completed: allowed, queued: 20 - allowed, expired: 1 });
  });

  test.each(["rate", "ratePerKey"])(
    "a drain waits out a %s, and no stretch of time sees more than the limit",
    async (option) => {
      const { engine } = setUp();
      const starts = [];
      await engine.sendMany(Work, range(12), { key: "a" });
      const before = Date.now();
      await engine
        .handle(Work, () => void starts.push(Date.now() - before), { [option]: { limit: 3, per: 100 } })
        .drain();
      expect(starts.map((at, n) => at >= Math.floor(n / 3) * 100)).toEqual(Array(12).fill(true));
    },
  );

  test("an ordered key is held through a retry, while other keys go on", async () => {
    const { engine } = setUp();
    const gate = gated();
    await engine.handle(Work, gate.handler, { ordered: true, backoff: "1s" }).work();
    const [first] = await engine.sendMany(keyed(["a1", "b1"]));
    await gate.untilRunning(["a1", "b1"]);
    gate.end("a1", new Error("once"));
    await until(first, "scheduled");
    await engine.sendMany([{ task: Work, input: "a2", options: { key: "a", priority: 9 } }, ...keyed(["b2"])]);
    gate.end("b1");
    await gate.untilRunning(["a1", "b2"]);
    gate.end("a1");
    await gate.untilRunning(["a2", "b2"]);
    expect(gate.started.filter((input) => input[0] === "a")).toEqual(["a1", "a1", "a2"]);
  });

  test("a job that an ordered handler left waiting for a retry runs once after a deploy drops ordered", async () => {
    const { engine, twin } = setUp();
    const seen = [];
    const [first] = await engine.sendMany(keyed(["a1", "a2"]));
    await engine.handle(Work, () => Promise.reject(new Error("once")), { ordered: true, backoff: "1s" }).drain();
    await engine.sendMany(keyed(["a3"]));
    await twin()
      .handle(Work, (input) => void seen.push(input))
      .work();
    await first.result();
    expect([seen.sort(), await counts(engine)]).toEqual([["a1", "a2", "a3"], { completed: 3 }]);
  });

  test("for any jobs, failures and cancels, each ordered key runs one at a time in the order sent", async () => {
    const job = fc.record({
      key: fc.constantFrom("a", "b", "c:{d}"),
      priority: fc.integer({ min: -1, max: 1 }),
      failures: fc.nat(2),
      cancel: fc.nat(5),
    });
    const { engine, twin } = setUp();
    const [log, busy] = [[], new Set()];
    const handler = async ({ n, key, failures }, ctx) => {
      log.push({ n, key, overlaps: busy.has(key) });
      busy.add(key);
      await turn();
      busy.delete(key);
      if (ctx.attempt <= failures) throw new Error("again");
    };
    const workers = range(2).map(() => twin().handle(Work, handler, { ordered: true, backoff: 2 }));
    await Promise.all(workers.map((worker) => worker.work()));
    let sent = 0;
    const property = fc.asyncProperty(fc.array(job, { minLength: 5, maxLength: 40 }), async (plan) => {
      const jobs = await engine.sendMany(
        plan.map((each) => ({
          task: Work,
          input: { ...each, n: sent++ },
          options: { key: each.key, priority: each.priority },
        })),
      );
      for (const [n, { cancel }] of plan.entries()) if (cancel === 0) await jobs[n].cancel();
      await Promise.all(jobs.map((each, n) => (plan[n].cancel === 0 ? each.result().catch(() => {}) : each.result())));
      expect(log.filter(({ overlaps }) => overlaps)).toEqual([]);
      for (const key of new Set(plan.map((each) => each.key))) {
        const order = log.filter((entry) => entry.key === key).map(({ n }) => n);
        expect(order).toEqual(order.toSorted((a, b) => a - b));
      }
    });
    await fc.assert(property, seeded(20));
  });

  test("limited work is never claimed ahead, and a backlog of quick plain jobs does not starve it", async () => {
    const { engine } = setUp();
    const [reached, finish] = [latch(), latch()];
    let plain = 0;
    engine.handle(Other, () => void plain++);
    engine.handle(Work, () => reached.open(plain) || finish, { perKey: 5 });
    await engine.sendMany(Other, range(20_000));
    await engine.sendMany(Work, range(5), { key: "a" });
    await engine.work({ concurrency: 1, prefetch: 100 });
    expect(await reached).toBeLessThan(1000);
    expect((await engine.list({ status: "running", name: "work" })).items).toHaveLength(1);
  });

  test("a worker's concurrency can be changed while it runs", async () => {
    const { engine } = setUp();
    const gate = gated();
    await engine.sendMany(Work, range(6));
    const worker = await engine.handle(Work, gate.handler).work({ concurrency: 1, prefetch: 0 });
    await gate.untilRunning([0]);
    worker.setConcurrency(3);
    await gate.untilRunning([0, 1, 2]);
    worker.setConcurrency(1);
    for (const n of [0, 1, 2]) gate.end(n);
    await eventually(async () => expect(await counts(engine)).toEqual({ completed: 3, running: 1, queued: 2 }));
    expect(() => worker.setConcurrency(0)).toThrow(/setConcurrency/);
  });
});
