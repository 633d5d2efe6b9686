import { aborted, addresses, faultyLink, forever, latch, pooled, range } from "@scallion/harness";
import { expect, test } from "vitest";
import {
  CancelledError,
  CrashedError,
  ExpiredError,
  NotFoundError,
  PermanentError,
  TimeoutError,
} from "../dist/index.js";
import { Child, Flow, setUp, until } from "./support.ts";

const heed = (ctx) => aborted(ctx.signal);
const retry = () => Promise.reject(new Error("again"));

/** Each way to end: what the handler does, the status to wait for, what ends it from outside, and the error. */
const ROUTES = {
  done: { handle: () => "result" },
  throw: { handle: () => Promise.reject(new PermanentError("no")), error: PermanentError },
  timeout: { handle: heed, options: { timeout: 20, attempts: 1 }, error: TimeoutError },
  "cancel while running": { handle: heed, at: "running", end: (run) => run.cancel(), error: CancelledError },
  "cancel in backoff": { handle: retry, at: "scheduled", end: (run) => run.cancel(), error: CancelledError },
  expiry: { send: { runAt: new Date(Date.now() + 3_600_000), expiresIn: "1s" }, error: ExpiredError },
  "deletion while running": { handle: heed, at: "running", end: (run) => run.delete(), error: NotFoundError },
  "deletion in backoff": { handle: retry, at: "scheduled", end: (run) => run.delete(), error: NotFoundError },
};

/** A parent that waits for a first child, and a second run behind that child's key. */
async function startFamily(workflows, send) {
  workflows.handle(Flow, (_input, ctx) =>
    ctx
      .invokeAndWait("child", Child, "first", { id: "first", unique: "one", key: "a", ...send })
      .catch((error) => error),
  );
  const parent = await workflows.start(Flow);
  await workflows.drain();
  const [first, next] = [workflows.run("first"), await workflows.start(Child, "next", { key: "a" })];
  await workflows.work();
  return { parent, first, next, heard: first.result().catch((error) => error) };
}

async function expectEverythingFreed(workflows, { parent, next, heard }, error) {
  const expected = error ? expect.any(error) : "result";
  expect([await heard, await parent.result(), await next.result()]).toEqual([expected, expected, "next"]);
  expect((await workflows.start(Child, "next", { unique: "one" })).duplicate).toBe(false);
}

test.each(Object.keys(ROUTES))(
  "%s frees the key and the unique id, and tells waiters and the parent",
  async (route) => {
    const { handle, options, send, at, end, error } = ROUTES[route];
    const { workflows, twin } = setUp();
    const family = await startFamily(workflows, send);
    await twin()
      .handle(Child, (input, ctx) => (input === "next" ? input : handle(ctx)), {
        ordered: true,
        backoff: "1h",
        ...options,
      })
      .work();
    if (at) await until(family.first, at);
    await end?.(family.first);
    await expectEverythingFreed(workflows, family, error);
  },
);

test.skipIf(pooled)("so do three crashes, after which the undos run", async () => {
  const { workflows, twin } = setUp();
  const [family, calls] = [await startFamily(workflows), []];
  const handler = (started) => async (input, ctx) => {
    if (input === "next") return calls.push(input) && input;
    await ctx.step("charge", () => calls.push("charge"), { undo: () => calls.push("refund") });
    return ctx.step("fatal", () => started.open() || forever());
  };
  for (const _ of range(3)) {
    const [link, started] = [await faultyLink(addresses.postgres), latch()];
    await twin({ postgres: link.url }).handle(Child, handler(started), { ordered: true }).work();
    await started;
    link.cut();
  }
  await twin().handle(Child, handler(), { ordered: true }).work();
  await expectEverythingFreed(workflows, family, CrashedError);
  expect(calls).toEqual(["charge", "refund", "next"]);
});
