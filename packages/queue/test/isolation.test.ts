import { eventually } from "@scallion/harness";
import { describe, expect, test } from "vitest";
import { CancelledError, isolated, PermanentError, TimeoutError } from "../dist/index.js";
import { setUp, Work } from "./support.ts";

const HANDLERS = new URL("./fixtures/handlers.js", import.meta.url);

describe.each(["thread", "process"])("in a %s", (kind) => {
  const misbehave = () => isolated(HANDLERS, { in: kind, export: "misbehave" });

  test("middleware wraps the handler, ctx data and logs cross over, and the isolate is used again", async () => {
    const { queue, lines } = setUp();
    queue.use(async (_ctx, next) => ({ wrapped: await next({ tenant: new Map([["a", 1]]) }) }));
    await queue.handle(Work, isolated(HANDLERS, { in: kind })).work();
    const job = await queue.enqueue(Work, new Date(5), { headers: { h: 1 } });
    const { place, ...seen } = (await job.result()).wrapped;
    expect(seen).toEqual({ input: new Date(5), tenant: new Map([["a", 1]]), headers: { h: 1 }, id: job.id });
    expect([(await job.info()).progress, lines]).toMatchObject([
      "half",
      [{ message: "working", fields: { size: 3n, id: job.id } }],
    ]);
    expect((await (await queue.enqueue(Work)).result()).wrapped.place).toBe(place);
  });

  test("errors cross over with their meaning", async () => {
    const { queue } = setUp({ context: { db: { query() {} } } });
    await queue
      .handle(Work, misbehave(), {
        attempts: 2,
        backoff: (_attempt, error) => (/ended/.test(error.message) ? 0 : "1h"),
      })
      .work();
    const [failed, retried, exited, leftBehind] = await queue.enqueueMany(Work, ["fail", "retry", "exit", "db"]);
    const error = await failed.result().catch((thrown) => thrown);
    expect([error, error.code, error.cause]).toEqual([expect.any(PermanentError), "E1", new TypeError("why")]);
    expect(await retried.result()).toBe("fine");
    await expect(exited.result()).rejects.toThrow(/ended with code 3/);
    await expect(leftBehind.result()).rejects.toThrow(/ctx.db is not data/);
  });

  test.each([
    ["a timeout", { timeout: "3s", attempts: 1 }, () => {}, TimeoutError],
    ["a cancel", {}, (job) => job.cancel(), CancelledError],
  ])("%s ends a handler that never yields", async (_, options, end, error) => {
    const { queue } = setUp();
    await queue.handle(Work, misbehave(), options).work({ concurrency: 1 });
    await (await queue.enqueue(Work, "warm up")).result().catch(() => {});
    const job = await queue.enqueue(Work, "spin");
    const { value: place } = await job.follow().next();
    await end(job);
    await expect(job.result()).rejects.toThrow(error);
    const [pid, thread] = place.split(" ").map(Number);
    const alive = () =>
      kind === "thread"
        ? process.report.getReport().workers.some(({ header }) => header.threadId === thread)
        : isAlive(pid);
    await eventually(() => expect(alive()).toBe(false));
  });
});

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test("a relative path is refused at the call", () => {
  expect(() => isolated("./handlers.js")).toThrow(/absolute path or a URL/);
});
