// These wait for real clocks, so each engine has a file of its own and the three run side by side.
import { aborted, eventually, faultyLink, latch, pooled } from "@scallion/harness";
import { CrashedError, ReleasedError } from "@scallion/kernel";
import { expect, test } from "vitest";
import { benchFor } from "./support.ts";

export function declareCrashTests(name) {
  const { url, setUp, spawnWorker } = benchFor(name);
  const quickly = test.skipIf(pooled);

  // Far less than the 60 s that the heartbeat alone would take. The benchmark measures the time itself.
  quickly("a killed worker's work goes to a running one, with no attempt spent", { timeout: 30_000 }, async () => {
    const it = setUp();
    const victim = spawnWorker(it.place);
    await it.sendMany(["hang", "hang"]);
    await victim.until("started", 2);
    it.handle(() => {}, { attempts: 1 });
    await it.engine.work();
    victim.child.kill("SIGKILL");
    await it.untilStored(2);
    expect(it.stored).toMatchObject(Array(2).fill({ outcome: "completed", attempt: 1 }));
  });

  quickly("drain waits to take back a killed worker's work", async () => {
    const it = setUp();
    const victim = spawnWorker(it.place);
    await it.send("hang");
    await victim.until("started");
    victim.child.kill("SIGKILL");
    await victim.exited;
    it.handle(() => {});
    await eventually(async () => expect(await it.engine.drain().then(it.outcomes)).toEqual(["completed"]));
  });

  test("a handler that blocks its event loop for 7 s is not run twice", async () => {
    const it = setUp();
    const blocker = spawnWorker(it.place);
    await it.send("block");
    await blocker.until("started");
    it.handle(() => {});
    await it.engine.work();
    await blocker.until("stored");
    expect([blocker.seen("stored")[0].outcome, it.stored, await it.open()]).toEqual(["completed", [], 0]);
  });

  quickly("a worker that is cut off aborts its own work", async () => {
    const [link, direct] = [await faultyLink(url), setUp()];
    const it = setUp({ place: { ...direct.place, url: link.url } });
    const [started, reason] = [latch(), latch()];
    it.handle((_input, ctx) => started.open() || aborted(ctx.signal).then(reason.open));
    await it.send();
    await it.engine.work();
    await started;
    link.cut();
    expect(await reason).toBeInstanceOf(ReleasedError);
  });

  quickly('with liveness "heartbeat", a lost connection costs a worker none of its work', async () => {
    const [link, rescuer] = [await faultyLink(url), setUp()];
    const signals = {};
    for (const liveness of ["heartbeat", "connection"]) {
      const it = setUp({ place: { ...rescuer.place, url: link.url } });
      const started = latch();
      it.handle((_input, ctx) => started.open(ctx.signal) || aborted(ctx.signal));
      await rescuer.send(liveness);
      await it.engine.work({ liveness, concurrency: 1 });
      signals[liveness] = await started;
    }
    const rescued = [];
    rescuer.handle((input) => void rescued.push(input));
    await rescuer.engine.work();
    link.cut();
    await Promise.all([aborted(signals.connection), rescuer.untilStored(1)]);
    await rescuer.engine.drain();
    expect([rescued, signals.heartbeat.aborted]).toEqual([["connection"], false]);
  });

  quickly("the result of a worker that was taken for dead is refused", async () => {
    const [link, rescuer] = [await faultyLink(url), setUp()];
    const zombie = setUp({ place: { ...rescuer.place, url: link.url } });
    const [started, finish, rescuing, rescued] = [latch(), latch(), latch(), latch()];
    zombie.handle(() => started.open() || finish.then(() => Promise.reject(new Error("stale"))), { attempts: 1 });
    rescuer.handle(() => rescuing.open() || rescued);
    const sent = await rescuer.send();
    await zombie.engine.work();
    await started;
    link.cut();
    finish.open();
    await rescuer.engine.work();
    await rescuing;
    link.restore();
    await zombie.untilStored(1);
    rescued.open("fresh");
    await rescuer.untilStored(1);
    expect([zombie.outcomes(), rescuer.outcomes()]).toEqual([["released"], ["completed"]]);
    expect([await rescuer.resultOf(sent), await rescuer.engine.deadLetters.list()]).toEqual(["fresh", []]);
  });

  quickly(
    "work that kills its worker is dead-lettered, and the work beside it completes",
    {
      timeout: 120_000,
    },
    async () => {
      const it = setUp();
      const sent = await it.sendMany(["kill", ...Array(100).fill("healthy")]);
      for (let crashes = 0; crashes < 3; crashes++) await spawnWorker(it.place).exited;
      spawnWorker(it.place);
      await eventually(async () => expect(await it.open()).toBe(0));
      expect(await it.engine.deadLetters.list()).toMatchObject([{ id: sent[0].id, error: expect.any(CrashedError) }]);
    },
  );

  test("after close the process exits by itself, even with the server gone", async () => {
    const [link, it] = [await faultyLink(url), setUp()];
    const worker = spawnWorker({ ...it.place, url: link.url });
    await it.send("hang");
    await worker.until("started");
    link.stall();
    worker.child.disconnect();
    expect(await worker.exited).toEqual([0, null]);
  });
}
