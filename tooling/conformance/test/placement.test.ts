import { eventually, gated, range } from "@scallion/harness";
import { ExpiredError } from "@scallion/kernel";
import { expect, test } from "vitest";
import { counts, onJobsAndRuns, until } from "./work.ts";

onJobsAndRuns(({ setUp, Work, Other }) => {
  async function drainOrder(engine, options) {
    const seen = [];
    await engine.handle(Work, (input) => void seen.push(input), options).drain({ concurrency: 1 });
    return seen;
  }

  test("a unique job is the same by its input, whatever its headers or the order of its fields", async () => {
    const { engine } = setUp();
    const jobs = await Promise.all([
      engine.sendOne(Work, { a: 1, b: 2 }, { unique: true }),
      engine.sendOne(Work, { b: 2, a: 1 }, { unique: true, headers: { trace: "other" } }),
      engine.sendOne(Work, { a: 2, b: 2 }, { unique: true }),
      engine.sendOne(Other, { a: 1, b: 2 }, { unique: true }),
      engine.sendOne(Work, 1, { unique: "report" }),
      engine.sendOne(Work, 2, { unique: "report" }),
    ]);
    expect(jobs.map((job) => job.duplicate)).toEqual([false, true, false, false, false, true]);
    expect([jobs[1].id, jobs[5].id]).toEqual([jobs[0].id, jobs[4].id]);
    expect(await drainOrder(engine)).toEqual([{ a: 1, b: 2 }, { a: 2, b: 2 }, 1]);
  });

  test("one that has expired unnoticed does not stand for a new one", async () => {
    const { engine } = setUp();
    await engine.sendOne(Work, 1, { unique: true, expiresIn: 1 });
    await eventually(async () => expect((await engine.sendOne(Work, 1, { unique: true })).duplicate).toBe(false));
    expect(await drainOrder(engine)).toEqual([1]);
  });

  test("a debounced job waits for a quiet period after the last send, and has its input", async () => {
    const { engine } = setUp();
    const first = await engine.sendOne(Work, "first", { debounce: "1h", key: "a", headers: { n: 1 } });
    const elsewhere = await engine.sendOne(Work, "elsewhere", { debounce: "1h", key: "b" });
    const before = Date.now();
    const [, last] = await engine.sendMany(Work, ["middle", "last"], { debounce: 300, key: "a", headers: { n: 2 } });
    expect([last.id, last.duplicate, elsewhere.duplicate]).toEqual([first.id, true, false]);
    await engine.handle(Work, (input, ctx) => [input, ctx.headers.n, Date.now() - before >= 299]).work();
    expect([await first.result(), await counts(engine)]).toEqual([["last", 2, true], { completed: 1, scheduled: 1 }]);
  });

  test("a send during a debounced job, or while it waits for a retry, is a new job", async () => {
    const { engine } = setUp();
    const gate = gated();
    await engine.handle(Work, gate.handler, { backoff: "1h" }).work();
    const first = await engine.sendOne(Work, 1, { debounce: 1 });
    await gate.untilRunning([1]);
    const second = await engine.sendOne(Work, 2, { debounce: 1 });
    await gate.untilRunning([1, 2]);
    gate.end(2, new Error("again"));
    await until(second, "scheduled");
    const third = await engine.sendOne(Work, 3, { debounce: "1h" });
    gate.end(1);
    await first.result();
    const fourth = await engine.sendOne(Work, 4, { debounce: "1h" });
    expect([second.duplicate, third.duplicate, fourth.id]).toEqual([false, false, third.id]);
  });

  test("a throttled job stands for the sends of its period, even once it has ended", async () => {
    const { engine } = setUp();
    const send = (input, by, period = "1h") => engine.sendOne(Work, input, { throttle: { period, by } });
    const first = await send(1, "a");
    await send(2, "b", 50);
    expect(await drainOrder(engine)).toEqual([1, 2]);
    expect(await send(3, "a")).toMatchObject({ id: first.id, duplicate: true });
    await eventually(async () => expect((await send(4, "b")).duplicate).toBe(false));
  });

  test("runAt schedules a job, and one in the past is due at once", async () => {
    const { engine } = setUp();
    const runAt = new Date(Date.now() + 3_600_000);
    const later = await engine.sendOne(Work, "later", { runAt });
    await engine.sendOne(Work, "past", { runAt: new Date(0) });
    expect([await drainOrder(engine), await later.info()]).toMatchObject([
      ["past"],
      { status: "scheduled", dueAt: runAt },
    ]);
  });

  test("jobs that wait past expiresIn end as expired with no worker, and never run", async () => {
    const { engine } = setUp();
    await engine.sendMany(Work, range(2500), { expiresIn: 1 });
    const keyed = await engine.sendOne(Work, "keyed", { expiresIn: 50, key: "a" });
    await engine.sendOne(Work, "fresh", { expiresIn: "1h" });
    await expect(keyed.result()).rejects.toThrow(ExpiredError);
    expect([await drainOrder(engine), await counts(engine)]).toEqual([["fresh"], { expired: 2501, completed: 1 }]);
  });

  test("higher priorities run first, across tasks and keys, and equals as they were sent", async () => {
    const { engine } = setUp();
    const seen = [];
    const job = (task, input, priority, key) => ({ task, input, options: { priority, key } });
    await engine.sendMany([
      job(Work, "low", -1000),
      job(Work, "plain"),
      job(Other, "5 first", 5),
      job(Work, "1 keyed", 1, "a"),
      job(Other, "5 second", 5),
      job(Work, "top keyed", 1000, "a"),
      job(Other, "-1", -1, "b"),
    ]);
    for (const task of [Work, Other]) engine.handle(task, (input) => void seen.push(input));
    await engine.drain({ concurrency: 1 });
    expect(seen).toEqual(["top keyed", "5 first", "5 second", "1 keyed", "plain", "-1", "low"]);
  });

  test("in a mixed bulk call, an item's options go over the call's", async () => {
    const { engine } = setUp();
    const items = [
      { task: Work, input: 1 },
      { task: Other, input: 2, options: { id: "two", delay: 0 } },
    ];
    const jobs = await engine.sendMany(items, { delay: "1h", key: "a" });
    expect(await Promise.all(jobs.map((job) => job.info()))).toMatchObject([
      { name: "work", status: "scheduled", key: "a" },
      { name: "other", status: "queued", key: "a", id: "two" },
    ]);
  });

  test.each([
    [{ priority: 1.5 }, /priority/],
    [{ priority: 1001 }, /priority/],
    [{ delay: 1, runAt: new Date() }, /delay and runAt/],
    [{ runAt: new Date(Number.NaN) }, /runAt/],
    [{ unique: true, throttle: 1 }, /unique and throttle/],
    [{ unique: "" }, /unique/],
    [{ debounce: 0 }, /debounce/],
    [{ debounce: { perod: 1 } }, /perod/],
    [{ delay: "1h", expiresIn: "1m" }, /before it is due/],
    [{ key: "" }, /key/],
    [{ key: "a\0b" }, /NUL/],
    [{ key: "k".repeat(513) }, /limits.name/],
    [{ prority: 1 }, /prority/],
  ])("%j is refused at the call, and nothing of the call is sent", async (options, message) => {
    const { engine } = setUp();
    await expect(
      engine.sendMany([
        { task: Work, input: 1 },
        { task: Work, input: 2, options },
      ]),
    ).rejects.toThrow(message);
    expect(await counts(engine)).toEqual({});
  });
});
