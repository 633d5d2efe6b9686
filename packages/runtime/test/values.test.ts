import fc from "fast-check";
import { expect, test } from "vitest";
import { duration, engineOptions, retryDelay } from "../dist/index.js";
import { Serializer } from "../dist/values/serializer.js";

const serializer = new Serializer(undefined, engineOptions.parse({}).limits);
const key = fc.string({ unit: "binary" }).filter((text) => text !== "__proto__");
const anyText = fc.array(fc.nat(0xffff)).map((units) => String.fromCharCode(...units));

test("any value comes back as it went in, as text that every store can hold", () => {
  const rich = { withBigInt: true, withDate: true, withMap: true, withSet: true, withTypedArray: true };
  const values = [anyText, fc.double(), fc.boolean(), fc.constantFrom(null, undefined)];
  const property = fc.property(fc.anything({ ...rich, key, values, maxDepth: 3 }), (value) => {
    const text = serializer.encode(value, "it");
    expect([text.isWellFormed(), text.includes("\0")]).toEqual([true, false]);
    expect(serializer.decode(text, "it")).toEqual(value);
  });
  fc.assert(property, { seed: 2027, numRuns: 2000 });
});

test("plain JSON is stored as plain JSON", () => {
  const property = fc.property(fc.json(), (json) => {
    expect(serializer.encode(JSON.parse(json), "it")).toBe(json);
  });
  fc.assert(property, { seed: 2027, numRuns: 500 });
});

test.each([
  [250, 250],
  [0.2, 1],
  ["250ms", 250],
  ["1.1s", 1100],
  ["15m", 900_000],
  ["30d", 2_592_000_000],
])("the duration %j is %i ms", (given, ms) => {
  expect(duration.parse(given)).toBe(ms);
});

test.each([-1, Number.NaN, Number.POSITIVE_INFINITY, "5", "5 s", "-5s", "5w", "", null])(
  "%j is no duration",
  (given) => {
    expect(duration.safeParse(given).success).toBe(false);
  },
);

test("the default backoff doubles from 1 s with jitter, and stops at 15 min", () => {
  const property = fc.property(fc.integer({ min: 1, max: 2000 }), (attempt) => {
    const delay = retryDelay({ attempts: 2001 }, attempt, new Error(), console);
    expect(delay).toBeGreaterThanOrEqual(Math.min(900_000, 1000 * 2 ** (attempt - 1)));
    expect(delay).toBeLessThanOrEqual(Math.min(900_000, 1250 * 2 ** (attempt - 1)));
  });
  fc.assert(property, { seed: 2027, numRuns: 500 });
});
