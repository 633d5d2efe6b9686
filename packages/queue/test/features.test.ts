import { aborted, eventually, gated, latch, ownRedis, range, redisClient } from "@scallion/harness";
import { expect, test } from "vitest";
import { z } from "zod";
import { defineTask, ExpiredError, Retry, UsageError, ValidationError, workQueues } from "../dist/index.js";
import { counts, Other, setUp, until, Work } from "./support.ts";

const keyed = (inputs) => inputs.map((input) => ({ task: Work, input, options: { key: input[0] } }));

test("a job that is running at its deadline may finish, but is not retried", async () => {
  const { queue } = setUp();
  const gate = gated();
  await queue.handle(Work, gate.handler).work();
  const jobs = await queue.enqueueMany(Work, [1, 2], { expiresIn: "2s" });
  await gate.untilRunning([1, 2]);
  await until(await queue.enqueue(Other, 0, { expiresIn: "2s" }), "expired");
  expect(await counts(queue)).toEqual({ running: 2, expired: 1 });
  gate.end(1);
  gate.end(2, new Retry({ delay: 0 }));
  await expect(jobs[1].result()).rejects.toThrow(ExpiredError);
  expect([await jobs[0].result(), gate.started]).toEqual([1, [1, 2]]);
});

test("send checks the name and the input against the queue's tasks", async () => {
  const { queue } = setUp({ tasks: [defineTask("mail", { input: z.object({ to: z.email() }) })] });
  await expect(queue.send("mail", { to: "nobody" })).rejects.toThrow(ValidationError);
  await expect(queue.send("male", {})).rejects.toThrow(UsageError);
  await queue.send("mail", { to: "buyer@example.com" });
  expect(await counts(queue)).toEqual({ queued: 1 });
});

test("a paused key or queue is left alone until it is resumed, from any process", async () => {
  const { queue, twin } = setUp();
  const seen = [];
  queue.handle(Work, (input) => void seen.push(input));
  await queue.enqueueMany(keyed(["a1", "b1"]));
  expect([await twin().pause({ key: "a" }), await twin().pause(), await twin().pause()]).toEqual([true, true, false]);
  await queue.drain();
  expect([seen, await queue.paused()]).toEqual([[], { queue: true, keys: ["a"] }]);
  await twin().resume();
  await queue.drain();
  expect(seen).toEqual(["b1"]);
  await queue.work();
  await twin().resume({ key: "a" });
  await eventually(() => expect(seen).toEqual(["b1", "a1"]));
  await expect(queue.pause({ key: undefined })).rejects.toThrow(/key/);
});

test("one worker serves several queues by weight, on two connections", async () => {
  const { url } = await ownRedis();
  const { twin } = setUp({ redis: url });
  const [seen, go] = [[], latch()];
  const queues = range(20).map((n) =>
    twin({ name: `queue ${n}` }).handle(Work, () => go.then(() => void seen.push(n))),
  );
  for (const queue of queues.slice(0, 2)) await queue.enqueueMany(Work, range(400));
  await workQueues(
    queues.map((queue, n) => ({ queue, weight: n === 0 ? 3 : 1 })),
    { concurrency: 4, prefetch: 0 },
  );
  go.open();
  await eventually(() => expect(seen).toHaveLength(800));
  const heavy = seen.slice(0, 400).filter((n) => n === 0).length;
  expect([heavy > 270 && heavy < 330, heavy]).toEqual([true, heavy]);
  // The third is this one.
  expect((await redisClient(url).client("LIST")).trim().split("\n")).toHaveLength(3);
});

test("progress can be read and followed from another process, to the last value", async () => {
  const { queue, twin } = setUp();
  const heard = latch();
  const job = await queue.enqueue(Work, 1);
  await twin()
    .handle(Work, async (_input, ctx) => {
      await ctx.progress({ at: new Date(0) });
      await heard;
      for (const n of range(10_000)) ctx.progress(n);
    })
    .work();
  const seen = [];
  for await (const progress of job.follow()) {
    seen.push(progress);
    if (seen.length === 1) heard.open(expect((await job.info()).progress).toEqual(progress));
  }
  expect([seen[0], seen.at(-1), seen.length <= 3]).toEqual([{ at: new Date(0) }, 9999, true]);
});

test("a cancelled job's late progress is refused", async () => {
  const { queue } = setUp();
  const reported = latch();
  await queue
    .handle(Work, (_input, ctx) =>
      aborted(ctx.signal)
        .then(() => ctx.progress("late"))
        .then(reported.open),
    )
    .work();
  const job = await queue.enqueue(Work, 1);
  await until(job, "running");
  await job.cancel();
  await reported;
  expect((await job.info()).progress).toBeUndefined();
});

test("a job tells the error of each attempt, also after it has succeeded", async () => {
  const { queue } = setUp();
  const job = await queue.enqueue(Work, 5n, { key: "a", priority: -3, headers: { h: 1 }, metadata: "m" });
  queue.handle(
    Work,
    (_input, { attempt }) => (attempt < 23 ? Promise.reject(new RangeError(`no\0${attempt}`)) : "yes"),
    { attempts: 23, backoff: 0 },
  );
  await queue.drain();
  const { errors, ...info } = await job.info();
  expect(errors).toEqual(
    range(20).map((n) => ({ attempt: n + 3, at: expect.any(Date), error: new RangeError(`no\0${n + 3}`) })),
  );
  expect(info).toEqual({
    id: job.id,
    name: "work",
    status: "completed",
    key: "a",
    priority: -3,
    input: 5n,
    headers: { h: 1 },
    metadata: "m",
    sentAt: expect.any(Date),
    endedAt: expect.any(Date),
  });
});
