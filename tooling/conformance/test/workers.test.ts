import { eventually, faultyLink, forever, latch, needsServer, range } from "@scallion/harness";
import { SendUncertainError, StoreError } from "@scallion/kernel";
import { beforeEach, describe, expect, test } from "vitest";
import { onEachEngine } from "./support.ts";

onEachEngine(({ driver, url, newPlace, setUp }) => {
  describe("workers", () => {
    test("three of them handle each of 3,000 items once, within their concurrency", async () => {
      const place = newPlace();
      const handled = [];
      const workers = range(3).map(() => {
        const it = { ...setUp({ place }), running: 0, most: 0 };
        it.handle(async (input) => {
          it.most = Math.max(it.most, ++it.running);
          await new Promise(setImmediate);
          handled.push(input);
          it.running--;
        });
        return it;
      });
      await Promise.all(workers.map((it) => it.engine.work({ concurrency: 7 })));
      await workers[0].sendMany(range(3000));
      await eventually(async () => expect(await workers[0].open()).toBe(0));
      expect(handled.sort((a, b) => a - b)).toEqual(range(3000));
      expect(Math.max(...workers.map((it) => it.most))).toBe(7);
    });

    test("by default, ten handlers run at once, and on a broker one", async () => {
      const it = setUp();
      let [running, most] = [0, 0];
      const expected = driver.kind === "message" ? 1 : 10;
      const full = latch();
      it.handle(async () => {
        most = Math.max(most, ++running);
        if (running === expected) full.open();
        await full.then(it.open);
        running--;
      });
      await it.sendMany(range(30));
      await it.engine.drain();
      expect(most).toBe(expected);
    });

    test("what was claimed ahead and does not start goes to another worker", async () => {
      const [stuck, blocked] = [setUp(), latch()];
      stuck.handle((input) => (input === 150 ? blocked.open() || forever() : undefined));
      await stuck.sendMany(range(300));
      await stuck.engine.work({ concurrency: 1 });
      await blocked;
      const free = setUp({ place: stuck.place });
      free.handle(() => {});
      await free.engine.work();
      await eventually(async () => expect(await free.open()).toBe(1));
      expect(free.stored.every(({ attempt }) => attempt === 1)).toBe(true);
    });

    test("stop lets running work finish, starts no more, and is safe to call twice", async () => {
      const it = setUp();
      const [started, finish] = [latch(), latch()];
      it.handle(() => started.open() || finish);
      await it.sendMany(range(5));
      const worker = await it.engine.work({ concurrency: 1, prefetch: 3 });
      await started;
      const stopped = Promise.all([worker.stop(), worker.stop()]);
      finish.open();
      expect(await stopped).toEqual([{ abandoned: [] }, { abandoned: [] }]);
      expect([it.outcomes(), await it.open()]).toEqual([["completed"], 4]);
      await it.engine.drain();
      expect(it.stored.map(({ attempt }) => attempt)).toEqual([1, 1, 1, 1, 1]);
    });

    test("close lets a finishing handler send, and sends in flight finish, then refuses more", async () => {
      const it = setUp();
      const [started, finish] = [latch(), latch()];
      it.handle(() => started.open() || finish.then(async () => void (await it.send("from the handler"))));
      await it.send();
      await it.engine.work();
      await started;
      const [inFlight, closed] = [it.send("in flight"), it.engine.close()];
      finish.open();
      await Promise.all([inFlight, closed]);
      await expect(it.send()).rejects.toThrow("closed");
      await expect(it.engine.work()).rejects.toThrow("closed");
      expect([it.outcomes(), await setUp({ place: it.place }).open()]).toEqual([["completed"], 2]);
    });

    test("drain leaves work that is backing off", async () => {
      const it = setUp();
      it.handle(() => Promise.reject(new Error("no")), { backoff: "1h" });
      await it.run();
      expect([it.outcomes(), await it.open()]).toEqual([["failed"], 1]);
    });

    test("a handler that is added to a running worker gets its work", async () => {
      const it = setUp();
      await it.send();
      await it.engine.work();
      it.handle(() => {});
      await it.untilStored(1);
      expect(it.outcomes()).toEqual(["completed"]);
    });
  });

  describe("on a bad network", () => {
    beforeEach(needsServer);

    async function setUpBehindProxy(options) {
      const [link, direct] = [await faultyLink(url), setUp()];
      return { link, direct, it: setUp({ place: { ...direct.place, url: link.url }, ...options }) };
    }

    test("a send whose reply is lost stores one item, and is no duplicate", async () => {
      const { link, it } = await setUpBehindProxy();
      await it.send("warm-up");
      const dropped = link.dropReplyTo(/only-once/);
      const sent = await it.send("only-once", driver.name === "streams" ? {} : { id: "chosen" });
      await dropped;
      expect([sent.duplicate ?? false, await it.open()]).toEqual([false, 2]);
    });

    test("a claim whose reply is lost strands nothing", async () => {
      const { link, direct, it } = await setUpBehindProxy();
      it.handle(() => {});
      await direct.sendMany(range(5));
      const dropped = link.dropReplyTo(/"want":10/);
      await it.engine.drain({ concurrency: 10 });
      await dropped;
      expect([it.outcomes(), await direct.open()]).toEqual([Array(5).fill("completed"), 0]);
    });

    test("an acknowledgement whose reply is lost still counts", async () => {
      const { link, it } = await setUpBehindProxy();
      it.handle(() => {});
      const dropped = link.dropReplyTo(/"to":"completed"|"values":\["/);
      await it.run();
      await dropped;
      expect([it.outcomes(), await it.open()]).toEqual([["completed"], 0]);
    });

    test("health is red in an outage, and a completion waits it out", async () => {
      const { link, direct, it } = await setUpBehindProxy();
      const [started, finish] = [latch(), latch()];
      it.handle(() => started.open() || finish);
      await it.send();
      await it.engine.work();
      await started;
      expect(await it.engine.health()).toEqual({ ok: true, problems: [], workers: 1, unhandled: [] });
      link.cut();
      finish.open();
      expect(await it.engine.health()).toMatchObject({
        ok: false,
        problems: expect.arrayContaining([expect.stringMatching(/Cannot reach|did not answer/)]),
      });
      link.restore();
      await direct.send();
      await it.untilStored(2);
      expect(it.outcomes()).toEqual(["completed", "completed"]);
      await eventually(async () => expect((await it.engine.health()).ok).toBe(true));
    });

    test("a send that misses its deadline is uncertain", async () => {
      const { link, it } = await setUpBehindProxy({ deadline: "2s" });
      await it.send();
      link.stall();
      await expect(it.send()).rejects.toThrow(SendUncertainError);
    });

    test("a server that cannot be reached is named at once, without the password", async () => {
      const link = await faultyLink(url);
      await link.close();
      const address = Object.assign(new URL(link.url), { username: "user", password: "hunter2" });
      const it = setUp({ place: { ...newPlace(), url: address.href }, deadline: "1h" });
      it.handle(() => {});
      for (const call of [() => it.send(), () => it.engine.work(), () => it.open()]) {
        const error = await call().catch((thrown) => thrown);
        expect(error).toBeInstanceOf(StoreError);
        expect(error.message).toContain(address.host);
        expect(error.stack).not.toContain("hunter2");
      }
    });

    test("close with the server gone settles, and names what it abandoned", async () => {
      const { link, it } = await setUpBehindProxy();
      const started = latch();
      it.handle(() => started.open() || forever());
      const { id } = await it.send();
      await it.engine.work();
      await started;
      link.stall();
      expect(await it.engine.close({ timeout: 50 })).toEqual({ abandoned: [id] });
      expect(await it.engine.close()).toEqual({ abandoned: [id] });
    });
  });
});
