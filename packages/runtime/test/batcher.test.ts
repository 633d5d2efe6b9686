import { SendUncertainError, StoreError } from "@scallion/kernel";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Batcher } from "../dist/index.js";

const turn = () => new Promise(setImmediate);

test("every item is written once, in order and within the bounds, and gets its own reply", async () => {
  const arrivals = fc.array(fc.record({ size: fc.nat(12), bad: fc.boolean(), later: fc.boolean() }), { maxLength: 40 });
  const property = fc.asyncProperty(arrivals, async (items) => {
    const batches = [];
    let [inFlight, most] = [0, 0];
    const write = async (batch) => {
      batches.push(batch);
      most = Math.max(most, ++inFlight);
      await turn().then(turn);
      inFlight--;
      return batch.map((item) => (item.bad ? new Error("bad") : item));
    };
    const batcher = new Batcher({ write, size: ({ size }) => size, maxItems: 4, maxSize: 10 });
    const replies = [];
    for (const item of items) {
      if (item.later) await turn();
      replies.push(batcher.add(item).catch((error) => error.message));
    }
    expect(await Promise.all(replies)).toEqual(items.map((item) => (item.bad ? "bad" : item)));
    expect(batches.flat()).toEqual(items);
    const fits = (batch) =>
      batch.length === 1 || (batch.length <= 4 && batch.reduce((sum, { size }) => sum + size, 0) <= 10);
    expect([batches.every(fits), most <= 2]).toEqual([true, true]);
  });
  await fc.assert(property, { seed: 2027, numRuns: 300 });
});

test("what is ready together shares a write, before the event loop turns", async () => {
  const batches = [];
  const batcher = new Batcher({ write: async (batch) => batches.push(batch) && batch, size: () => 1 });
  const first = await Promise.race([turn(), Promise.all([1, 2, 3].map((item) => batcher.add(item)))]);
  expect([first, batches]).toEqual([[1, 2, 3], [[1, 2, 3]]]);
});

test("what waits behind a lost batch fails as not sent", async () => {
  const write = () => Promise.reject(new SendUncertainError("lost"));
  const batcher = new Batcher({ write, size: () => 1, maxItems: 1, maxInFlight: 1 });
  const errors = await Promise.all([1, 2].map((item) => batcher.add(item).catch((error) => error)));
  expect(errors).toEqual([expect.any(SendUncertainError), expect.any(StoreError)]);
});
