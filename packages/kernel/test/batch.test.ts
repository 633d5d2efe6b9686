import { expect, test } from "vitest";
import { runBatch, skippedByBatches, toPlugin } from "../dist/engine.js";
import { BaseMiddleware } from "../dist/index.js";
import { hooksFor } from "./support.ts";

const delivered = { items: [{ id: "a" }, { id: "b" }] };

test("aroundBatch wraps the handler, per-attempt middleware does not, and one item can fail alone", async () => {
  const seen = [];
  const hooks = hooksFor([
    () => seen.push("attempt"),
    { aroundBatch: (batch, next) => seen.push(batch.items.length) && next() },
  ]);
  const results = await runBatch(hooks, delivered, (items) => items[1].fail("bad"));
  expect([seen, results]).toMatchObject([[2], [{ failed: false }, { failed: true, value: "bad" }]]);
});

test("a throw fails every item that has no failure of its own", async () => {
  const handler = (items) => items[0].fail("own") ?? Promise.reject("shared");
  expect((await runBatch(hooksFor([]), delivered, handler)).map(({ value }) => value)).toEqual(["own", "shared"]);
});

test("what a batch goes without is named, and refused if it is required", () => {
  class Tenancy extends BaseMiddleware {
    aroundAttempt(_ctx, next) {
      return next();
    }
  }
  const timing = (_ctx, next) => next();
  expect(skippedByBatches([timing, new Tenancy(), new BaseMiddleware()].map(toPlugin))).toEqual(["timing", "Tenancy"]);
  expect(() => skippedByBatches([{ name: "auth", required: true, aroundAttempt: timing }])).toThrow(
    '"auth" is required',
  );
});
