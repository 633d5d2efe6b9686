// The 60 s rule, on the real clock and with default settings.
import { fork } from "node:child_process";
import { latch, ownRedis, redisClient } from "@scallion/harness";
import { expect, onTestFinished, test, vi } from "vitest";
import { outlastOutages } from "./outages.ts";
import { benches, queue } from "./support.ts";

const patiently = (assertion) => vi.waitFor(assertion, { timeout: 400_000, interval: 100 });
const onAllAtOnce = (scenario) => () => Promise.all(benches.map(scenario));

/** A worker process that is in the middle of `input`, and a rival in this process that would take it over. */
async function contest({ driver, setUp }, input) {
  const [rival, events, started] = [setUp(), [], latch()];
  const spec = JSON.stringify({ name: driver.name, place: rival.place });
  const child = fork(new URL("fixtures/worker.js", import.meta.url), [spec], { execArgv: [] });
  onTestFinished(() => void child.kill("SIGKILL"));
  child.on("message", (event) => events.push(event) && started.open());
  const sent = await rival.send(input);
  await started;
  rival.handle(() => "second");
  return { child, rival, events, sent };
}

const expectOneRunOf = (input) => async (bench) => {
  const { rival, events, sent } = await contest(bench, input);
  await rival.engine.work();
  await patiently(() => expect(events).toHaveLength(2));
  expect([events, rival.stored, await rival.resultOf(sent)]).toEqual([["started", "completed"], [], "first"]);
};

test("a handler that blocks the event loop for 30 s runs once", onAllAtOnce(expectOneRunOf({ block: 30_000 })));

test(
  "a handler that outlives the heartbeat limit five times over runs once",
  onAllAtOnce(expectOneRunOf({ wait: 300_000 })),
);

test(
  "a worker that is frozen until it is taken for dead has its signal aborted and its result refused",
  onAllAtOnce(async (bench) => {
    const { child, rival, events, sent } = await contest(bench, { wait: 90_000 });
    child.kill("SIGSTOP");
    await rival.engine.work();
    await patiently(() => expect(rival.outcomes()).toEqual(["completed"]));
    child.kill("SIGCONT");
    await patiently(() => expect(events).toEqual(["started", "aborted", "released"]));
    expect([await rival.resultOf(sent), await rival.open(), rival.stored.length]).toEqual(["second", 0, 1]);
  }),
);

test("a worker whose dedicated connection stays away is judged by its heartbeat alone", async () => {
  const { url } = await ownRedis();
  const [place, admin] = [{ url, namespace: "test" }, redisClient(url)];
  const [rival, blocker] = [queue.setUp({ place }), queue.spawnWorker(place)];
  await blocker.until("ready");
  await admin.acl("SETUSER", "default", "-ssubscribe");
  await admin.client("KILL", "TYPE", "pubsub");
  const [workers] = await admin.keys("*:workers");
  await patiently(async () => expect(JSON.parse((await admin.hvals(workers))[0]).verified).toBe(false));
  await rival.send("block");
  await blocker.until("started");
  rival.handle(() => {});
  await rival.engine.work();
  await blocker.until("stored");
  expect([blocker.seen("stored")[0].outcome, rival.stored]).toEqual(["completed", []]);
});

test(
  "work resumes unaided after an outage of ten times the deadline",
  onAllAtOnce((bench) => outlastOutages(bench, [10])),
);
