import { setTimeout as sleep } from "node:timers/promises";
import { ownRedis, redisClient } from "@scallion/harness";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { benches, on, queue, streams, workflow } from "./support.ts";

on([queue, streams], ({ setUp }) => {
  /** The scripts that an idle worker runs in a second, and that each of a trickle of items adds. */
  async function traffic(concurrency) {
    const { url } = await ownRedis();
    const [it, admin] = [setUp({ place: { url, namespace: "test" } }), redisClient(url)];
    async function measure(activity) {
      const began = performance.now();
      await admin.config("RESETSTAT");
      await activity();
      const counts = [...(await admin.info("commandstats")).matchAll(/cmdstat_eval\w*:calls=(\d+)/g)];
      return {
        calls: counts.reduce((sum, [, count]) => sum + Number(count), 0),
        seconds: (performance.now() - began) / 1000,
      };
    }
    it.handle(() => {});
    await it.engine.work({ concurrency });
    const idle = await measure(() => sleep(2000));
    const busy = await measure(async () => {
      for (let sent = 1; sent <= 100; sent++) await it.send().then(() => it.untilStored(sent));
    });
    return { idle: idle.calls / (idle.seconds + 1), item: (busy.calls - 2 * busy.seconds) / 100 };
  }

  test("a trickle of work costs the same at concurrency 1 and 100, and an idle worker two calls a second", async () => {
    for (const { idle, item } of await Promise.all([1, 100].map(traffic))) {
      expect(idle).toBeLessThanOrEqual(2.5);
      // The send, the claim and the acknowledgement, and at most one look that finds nothing.
      expect(item).toBeLessThanOrEqual(4.1);
    }
  });
});

describe.each([-600_000, 600_000])("with this process's clock off by %i ms", (skew) => {
  const PAUSE = 300;

  function skewClock() {
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + skew, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
  }

  // To be late by the skew is to time out. The server rounds to whole milliseconds.
  function expectPauses(times, count) {
    expect(times).toHaveLength(count + 1);
    for (let at = 1; at <= count; at++) expect(times[at] - times[at - 1]).toBeGreaterThan(PAUSE - 5);
  }

  test("a job's age is by the server's clock", async () => {
    skewClock();
    const it = queue.setUp();
    await it.send("work");
    const [{ sentAt }] = (await it.engine.list({ status: "queued" })).items;
    expect(Math.abs(Date.now() - skew - sentAt)).toBeLessThan(60_000);
    expect((await it.engine.activity()).oldestAge).toBeLessThan(60_000);
  });

  on(benches, ({ setUp }) => {
    test("a delay and a backoff end neither early, late nor twice", async () => {
      skewClock();
      const [it, times] = [setUp(), [performance.now()]];
      it.handle(
        (_input, { attempt }) => times.push(performance.now()) && attempt === 1 && Promise.reject(new Error("once")),
        {
          backoff: PAUSE,
        },
      );
      await it.send("work", { delay: PAUSE });
      await it.engine.work();
      await it.untilStored(2);
      expect([it.outcomes(), await it.open()]).toEqual([["failed", "completed"], 0]);
      expectPauses(times, 2);
    });
  });

  test("a sleep and a wait's timeout end neither early, late nor twice", async () => {
    skewClock();
    const [it, times] = [workflow.setUp(), []];
    it.handle(async (_input, ctx) => {
      const note = (name) => ctx.step(name, () => times.push(performance.now()));
      await note("began");
      await ctx.sleep("nap", PAUSE);
      await note("slept");
      await ctx.waitForSignal("wait", "never", { timeout: PAUSE }).catch(() => note("timed out"));
    });
    await it.engine.work();
    await it.resultOf(await it.send());
    expectPauses(times, 2);
  });
});
