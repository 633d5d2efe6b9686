import { range } from "@scallion/harness";
import { expect, test } from "vitest";
import { setUp, Work } from "./support.ts";

test.each([7, 150])("a rate of %i for each key holds through many periods, and across workers", async (limit) => {
  const { queue, twin } = setUp();
  const keys = ["a", "b", "c"];
  const starts = Object.fromEntries(keys.map((key) => [key, []]));
  await Promise.all(keys.map((key) => queue.enqueueMany(Work, Array(6 * limit).fill(key), { key })));
  const before = Date.now();
  const handler = (key) => void starts[key].push(Date.now() - before);
  await Promise.all(
    range(2).map(() =>
      twin()
        .handle(Work, handler, { ratePerKey: { limit, per: 150 } })
        .drain(),
    ),
  );
  for (const key of keys) {
    expect(starts[key]).toHaveLength(6 * limit);
    expect(starts[key].filter((at, n) => at < Math.floor(n / limit) * 150)).toEqual([]);
  }
});
