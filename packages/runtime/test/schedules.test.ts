import { expect, test } from "vitest";
import { nextTick } from "../dist/schedules/timing.js";

/** The ticks of one stretch, each worked out a moment after the one before has fired. */
function ticksOf(cron, from, to) {
  const ticks = [];
  for (
    let at = nextTick({ cron, timezone: "America/New_York" }, Date.parse(from));
    at < Date.parse(to);
    at = nextTick({ cron, timezone: "America/New_York" }, at + 7, at)
  )
    ticks.push(at);
  return ticks;
}

test("in New York, daily 01:30 fires once in autumn and daily 02:30 once in spring", () => {
  expect(ticksOf("30 1 * * *", "2027-11-07T04:00Z", "2027-11-08T05:00Z")).toHaveLength(1);
  expect(ticksOf("30 2 * * *", "2027-03-14T05:00Z", "2027-03-15T04:00Z")).toHaveLength(1);
});

test.each(["2027-11-07", "2027-03-14"])("every 15 minutes has no gap on %s", (day) => {
  const ticks = ticksOf("*/15 * * * *", `${day}T04:00Z`, `${day}T10:00Z`);
  expect(new Set(ticks.slice(1).map((at, n) => at - ticks[n]))).toEqual(new Set([900_000]));
});

test("every keeps to its beat, however late a tick is fired", () => {
  expect([nextTick({ every: 100 }, 1003, 1000), nextTick({ every: 100 }, 1750, 1000)]).toEqual([1100, 1800]);
});
