import { aborted, addresses, eventually, faultyLink, forever, keysUnder, latch, range } from "@scallion/harness";
import { expect, test } from "vitest";
import {
  CancelledError,
  CrashedError,
  ExpiredError,
  NotFoundError,
  PermanentError,
  TimeoutError,
} from "../dist/index.js";
import { counts, isHousekeeping, Other, setUp, until, Work } from "./support.ts";

const heed = (ctx) => aborted(ctx.signal);
const retry = () => Promise.reject(new Error("again"));

/** Each way to end: what the handler does, the status to wait for, what ends it from outside, and the error. */
const ROUTES = {
  done: { handle: () => "result" },
  throw: { handle: () => Promise.reject(new PermanentError("no")), error: PermanentError },
  timeout: { handle: heed, options: { timeout: 20, attempts: 1 }, error: TimeoutError },
  "cancel while running": { handle: heed, at: "running", end: (job) => job.cancel(), error: CancelledError },
  "cancel in backoff": { handle: retry, at: "scheduled", end: (job) => job.cancel(), error: CancelledError },
  "expiry in backoff": { handle: retry, send: { expiresIn: "1s" }, error: ExpiredError },
  "deletion while running": { handle: heed, at: "running", end: (job) => job.delete(), error: NotFoundError },
  "deletion in backoff": { handle: retry, at: "scheduled", end: (job) => job.delete(), error: NotFoundError },
  purge: {
    handle: retry,
    at: "scheduled",
    end: (_job, queue) => queue.purge({ status: "scheduled" }),
    error: NotFoundError,
  },
};

async function expectEverythingFreed({ queue, prefix }, { heard, next, error }) {
  expect(await heard).toEqual(error ? expect.any(error) : "result");
  expect(await next.result()).toBe("next");
  const again = await queue.enqueue(Work, "next", { unique: "one", key: "a" });
  expect([again.duplicate, await again.result()]).toEqual([false, "next"]);
  await queue.purge({ status: ["completed", "failed", "cancelled", "expired"] });
  await eventually(async () => expect((await keysUnder(prefix)).filter((key) => !isHousekeeping(key))).toEqual([]));
}

async function sendPair(queue, options) {
  const job = await queue.enqueue(Work, "first", { unique: "one", key: "a", ...options });
  const next = await queue.enqueue(Work, "next", { key: "a" });
  return { job, next, heard: job.result().catch((error) => error) };
}

test.each(Object.keys(ROUTES))(
  "%s frees the key and the unique id, tells waiters, and leaves nothing",
  async (route) => {
    const { handle, options, send, at, end, error } = ROUTES[route];
    const it = setUp();
    const handler = (input, ctx) => (input === "next" ? input : handle(ctx));
    await it
      .twin()
      .handle(Work, handler, { ordered: true, globalConcurrency: 1, backoff: "1h", ...options })
      .work();
    const pair = await sendPair(it.queue, send);
    if (at) await until(pair.job, at);
    await end?.(pair.job, it.queue);
    await expectEverythingFreed(it, { ...pair, error });
  },
);

test("so do three crashes, and the key's next job waits for them", async () => {
  const it = setUp();
  const pair = await sendPair(it.queue);
  const seen = [];
  for (const _ of range(3)) {
    const [link, started] = [await faultyLink(addresses.redis), latch()];
    const doomed = it.twin({ redis: link.url });
    await doomed.handle(Work, (input) => seen.push(input) && (started.open() || forever()), { ordered: true }).work();
    await started;
    link.cut();
  }
  await it
    .twin()
    .handle(Work, (input) => input, { ordered: true })
    .work();
  await expectEverythingFreed(it, { ...pair, error: CrashedError });
  expect(seen).toEqual(["first", "first", "first"]);
});

test("a cancelled job that ignores its signal keeps its key until it stops", async () => {
  const { queue, twin } = setUp();
  const [signalled, stop, log] = [latch(), latch(), []];
  const handler = async (input, ctx) => {
    if (input === "first") await heed(ctx).then(() => signalled.open() || stop);
    log.push(input);
  };
  for (const _ of range(2)) await twin().handle(Work, handler, { perKey: 1 }).work();
  const { job, next } = await sendPair(queue);
  await until(job, "running");
  await job.cancel();
  expect(await signalled.then(() => job.status())).toBe("cancelled");
  await (await queue.enqueue(Work, "elsewhere", { key: "b" })).result();
  stop.open();
  await next.result();
  expect(log).toEqual(["elsewhere", "first", "next"]);
});

test("a deleted job's id can be used again at once, wherever the job was", async () => {
  const { queue } = setUp();
  const seen = [];
  const places = [{}, { key: "a" }, { delay: "1h" }, {}, { priority: 1 }, {}];
  for (const [n, options] of places.entries()) {
    await queue.job("same").delete();
    await queue.enqueue(Work, n, { id: "same", ...options });
  }
  expect((await queue.list()).items).toMatchObject([{ input: 5 }]);
  await queue.handle(Work, (n) => void seen.push(n)).drain();
  expect([seen, await counts(queue), await queue.job("none").delete()]).toEqual([[5], { completed: 1 }, false]);
});

test("no handler sees a missing payload while 5,000 jobs finish and are purged beside busy heartbeats", async () => {
  const { queue, twin } = setUp();
  const seen = new Set();
  await queue.enqueueMany(Work, range(5000));
  const working = twin()
    .handle(Work, (n) => void seen.add(n))
    .drain();
  while (seen.size < 5000)
    await Promise.all([
      queue.purge({ status: "completed" }),
      twin()
        .handle(Other, () => {})
        .drain(),
    ]);
  await working;
  expect([[...seen].sort((a, b) => a - b), await queue.deadLetters.list()]).toEqual([range(5000), []]);
});

test("a job that comes due just after the connection was cut still starts", async () => {
  const link = await faultyLink(addresses.redis);
  const { queue, twin } = setUp();
  await twin({ redis: link.url })
    .handle(Work, () => Date.now())
    .work();
  const runAt = new Date(Date.now() + 1500);
  const job = await queue.enqueue(Work, 1, { runAt });
  link.cut();
  await until(job, "queued");
  link.restore();
  expect(await job.result()).toBeGreaterThanOrEqual(runAt.getTime());
});
