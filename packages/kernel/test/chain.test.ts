import fc from "fast-check";
import { expect, test } from "vitest";
import { CancelledError, current, Skip, UsageError } from "../dist/index.js";
import { begin, seeded, ticks } from "./support.ts";

const pause = fc.nat(4);

/** What each kind of layer does with its `next`, and what the contract says then comes out of it. */
const STYLES = {
  passes: { run: (next) => next(), gives: (inner) => inner },
  forgetsToReturn: { run: async (next) => void (await next()), gives: (inner) => inner },
  forgetsToAwait: { run: (next) => void next(), gives: (inner) => inner },
  clears: { run: (next) => next().then(() => null), gives: (inner) => (inner.failed ? inner : { value: null }) },
  catches: {
    run: (next) => next().catch(() => "caught"),
    gives: (inner) => (inner.failed ? { value: "caught" } : inner),
  },
  throwsAfter: {
    run: (next) => next().finally(() => Promise.reject("late")),
    gives: () => ({ failed: true, value: "late" }),
  },
  skips: { run: () => "skipped", gives: () => ({ value: "skipped" }), stops: true },
  throwsBefore: { run: () => Promise.reject("early"), gives: () => ({ failed: true, value: "early" }), stops: true },
};
const layers = fc.array(fc.record({ style: fc.constantFrom(...Object.values(STYLES)), pause }), { maxLength: 6 });

test("any stack of layers is entered in order, and gives what the rules say", async () => {
  const property = fc.asyncProperty(layers, fc.boolean(), pause, async (stack, handlerFails, handlerPause) => {
    const entered = [];
    const middleware = stack.map(({ style, pause }, depth) => async (ctx, next) => {
      entered.push(depth);
      await ticks(pause);
      expect(current()).toBe(ctx);
      return style.run(next);
    });
    const { ended } = begin(middleware, async () => {
      await ticks(handlerPause);
      entered.push("handler");
      return handlerFails ? Promise.reject("broken") : "result";
    });

    const stop = stack.findIndex(({ style }) => style.stops);
    const reached = stop < 0 ? stack : stack.slice(0, stop + 1);
    const core = handlerFails ? { failed: true, value: "broken" } : { value: "result" };
    const { failed, value } = reached.reduceRight((inner, { style }) => style.gives(inner), core);
    expect(await ended).toEqual({ outcome: failed ? "failed" : "completed", value });
    expect(entered).toEqual([...reached.keys(), ...(stop < 0 ? ["handler"] : [])]);
  });
  await fc.assert(property, seeded(2000));
});

test("wherever an abort lands, it wins, every finally runs in reverse, and the attempt ends once", async () => {
  const pauses = fc.array(fc.tuple(pause, pause), { maxLength: 4 });
  const columns = fc.constantFrom("reject", "resolve");
  const property = fc.asyncProperty(
    pauses,
    pause,
    fc.nat(50),
    columns,
    async (stack, handlerPause, abortAt, onAbort) => {
      const reason = new CancelledError("cancelled");
      const [left, wrong] = [[], []];
      let aborted = false;
      const middleware = stack.map(([before, after], depth) => async (ctx, next) => {
        try {
          await ticks(before);
          const abortedBefore = aborted;
          const [{ status }] = await Promise.allSettled([next()]);
          const expected = ctx.outcome === "cancelled" && onAbort === "reject" ? "rejected" : "fulfilled";
          if (status !== expected || (abortedBefore && ctx.outcome !== "cancelled")) wrong.push(depth);
          await ticks(after);
          return "overruled";
        } finally {
          left.push(depth);
        }
      });
      const handler = () => {
        if (aborted) wrong.push("the handler began after the abort");
        return ticks(handlerPause);
      };
      const { attempt, ended, endings } = begin(middleware, handler, { onAbort });
      await ticks(abortAt);
      aborted = endings.length === 0;
      attempt.abort("cancelled", reason);
      attempt.abort("released", new Error("second"));
      await ended;
      await ticks(50);

      expect(endings).toMatchObject([aborted ? { outcome: "cancelled", value: reason } : { outcome: "completed" }]);
      expect(attempt.ctx.signal.reason).toBe(aborted ? reason : undefined);
      expect([left, wrong]).toEqual([[...stack.keys()].reverse(), []]);
    },
  );
  await fc.assert(property, seeded(2000));
});

test("a second next() rejects, and the handler runs once", async () => {
  let runs = 0;
  const { ended } = begin([(_ctx, next) => next().then(() => next())], () => runs++);
  expect([await ended, runs]).toEqual([{ outcome: "failed", value: expect.any(UsageError) }, 1]);
});

test("a next() after its middleware has returned starts nothing", async () => {
  let [late, runs] = [undefined, 0];
  const keep = (_ctx, next) => {
    late = next;
  };
  await begin([keep], () => runs++).ended;
  await expect(late()).rejects.toThrow("after its middleware had returned");
  expect(runs).toBe(0);
});

test("Skip resolves the outer next() as completed", async () => {
  const outer = async (ctx, next) => [await next(), ctx.outcome];
  const { ended } = begin([outer], () => Promise.reject(new Skip()));
  expect(await ended).toEqual({ outcome: "completed", value: [undefined, "completed"] });
});

test("a lazy thenable from the handler does its work once", async () => {
  let runs = 0;
  // biome-ignore lint/suspicious/noThenProperty: this is how a query builder looks
  const { ended } = begin([], () => ({ then: (resolve) => resolve(++runs) }));
  expect([await ended, runs]).toEqual([{ outcome: "completed", value: 1 }, 1]);
});
