import { setImmediate as turn } from "node:timers/promises";
import {
  addresses,
  eventually,
  faultyLink,
  forever,
  gated,
  keysUnder,
  latch,
  range,
  redisClient,
  seeded,
} from "@scallion/harness";
import fc from "fast-check";
import { expect, test } from "vitest";
import { defineStream, RejectMessage } from "../dist/index.js";
import { collect, keyed, Orders, setUp } from "./support.ts";

const settled = (broker) =>
  eventually(async () => expect(await broker.stats()).toMatchObject([{ lag: 0, pending: 0 }]));

test("a key is held through a retry while other keys go on, and a dead letter lets it go on", async () => {
  const { broker } = setUp();
  const gate = gated();
  await broker.publishMany(keyed(Orders, ["a1", "a2", "a3", "b1", "b2"]));
  await broker
    .subscribe(Orders, gate.handler, { group: "g", ordered: true, backoff: "1s" })
    .work({ concurrency: 5, prefetch: 5 });
  await gate.untilRunning(["a1", "b1"]);
  gate.end("a1", new Error("once"));
  gate.end("b1");
  await gate.untilRunning(["a1", "b2"]);
  gate.end("a1");
  await gate.untilRunning(["a2", "b2"]);
  gate.end("a2", new RejectMessage());
  await gate.untilRunning(["a3", "b2"]);
  expect(gate.started.filter((body) => body[0] === "a")).toEqual(["a1", "a1", "a2", "a3"]);
});

test("a stuck key with a long backlog holds up no other", async () => {
  const { broker } = setUp();
  const seen = [];
  await broker.publishMany(Orders, Array(20_000).fill("stuck"), { key: "stuck" });
  await broker.publishMany(keyed(Orders, ["a1", "a2"]));
  await broker
    .subscribe(Orders, (body) => (body === "stuck" ? forever() : seen.push(body)), { group: "g", ordered: true })
    .work({ concurrency: 2 });
  await eventually(() => expect(seen).toEqual(["a1", "a2"]));
});

test("for any messages and failures, with workers coming and going, each key is handled one at a time and in order", async () => {
  const message = fc.record({
    key: fc.constantFrom("a", "b", "c", "d:{e}"),
    failures: fc.constantFrom(0, 0, 0, 1, 2),
    rebalances: fc.nat(30).map((n) => n === 0),
  });
  const plans = fc.record({
    messages: fc.array(message, { minLength: 30, maxLength: 150 }),
    partitions: fc.constantFrom(1, 3),
    prefetch: fc.constantFrom(undefined, 0, 20),
  });
  const property = fc.asyncProperty(plans, async ({ messages, partitions, prefetch }) => {
    const { broker, twin, prefix } = setUp();
    const [Stream, log, busy, restarts] = [defineStream("keyed", { partitions }), [], new Set(), []];
    const brokers = range(3).map(() => twin());
    const start = (each) => each.work({ concurrency: 3, prefetch });
    const workers = [];
    const handler = async ({ n, key, failures, rebalances }, ctx) => {
      log.push({ n, key, overlaps: busy.has(key) });
      busy.add(key);
      await turn();
      busy.delete(key);
      if (ctx.attempt <= failures) throw new Error("again");
      if (!rebalances) return;
      workers[n % 3] = workers[n % 3].then((worker) => worker.stop()).then(() => start(brokers[n % 3]));
      restarts.push(workers[n % 3]);
    };
    workers.push(
      ...brokers.map((each) => start(each.subscribe(Stream, handler, { group: "g", ordered: true, backoff: 2 }))),
    );
    await Promise.all(workers);
    await broker.publishMany(
      messages.map((each, n) => ({ stream: Stream, body: { ...each, n }, options: { key: each.key } })),
    );
    await settled(broker);
    await Promise.all(restarts);
    await Promise.all([broker, ...brokers].map((each) => each.close()));
    expect(log.filter(({ overlaps }) => overlaps)).toEqual([]);
    const expected = messages.flatMap(({ key, failures }, n) => Array(failures + 1).fill({ key, n, overlaps: false }));
    const byKey = (entries) => entries.toSorted((a, b) => a.key.localeCompare(b.key));
    expect(byKey(log)).toEqual(byKey(expected));
    expect(
      (await keysUnder(prefix)).filter((key) => /:group:/.test(key) && !/:(counts|receipt:.*)$/.test(key)),
    ).toEqual([]);
  });
  await fc.assert(property, { ...seeded(20), endOnFailure: true });
});

test("when a worker dies, its keys go on elsewhere from where they stood", async () => {
  const [link, { broker, twin }] = [await faultyLink(addresses.redis), setUp()];
  const gate = gated();
  await broker.publishMany(keyed(Orders, ["a1", "a2", "b1", "a3", "b2"]));
  await twin({ redis: link.url })
    .subscribe(Orders, gate.handler, { group: "collector", ordered: true })
    .work({ concurrency: 2, prefetch: 2 });
  await gate.untilRunning(["a1", "b1"]);
  link.cut();
  const seen = collect(broker, Orders, { ordered: true });
  await broker.publishMany(keyed(Orders, ["a4", "c1"]));
  await broker.work();
  await settled(broker);
  expect([seen[0], seen.filter((body) => body[0] === "a"), seen.filter((body) => body[0] === "b")]).toEqual([
    "c1",
    ["a1", "a2", "a3", "a4"],
    ["b1", "b2"],
  ]);
});

test.each([
  [{ perKey: 2 }, (body) => body[0], { a: 2, b: 2, c: 2 }],
  [{ globalConcurrency: 3 }, () => "all", { all: 3 }],
])("%j holds across workers", async (limits, groupOf, expected) => {
  const { broker, twin } = setUp();
  const [now, most] = [{}, {}];
  const handler = async (body) => {
    const group = groupOf(body);
    now[group] = (now[group] ?? 0) + 1;
    most[group] = Math.max(most[group] ?? 0, now[group]);
    await new Promise((resolve) => setTimeout(resolve, 5));
    now[group]--;
  };
  await broker.publishMany(
    keyed(
      Orders,
      range(90).map((n) => `${"abc"[n % 3]}${n}`),
    ),
  );
  await Promise.all(
    range(3).map(() =>
      twin()
        .subscribe(Orders, handler, { group: "g", concurrency: 10, ...limits })
        .work(),
    ),
  );
  await settled(broker);
  expect(most).toEqual(expected);
});

test.each(["rate", "ratePerKey"])(
  "a drain waits out a %s, and no stretch of time sees more than the limit",
  async (option) => {
    const { broker, twin } = setUp();
    const starts = [];
    await broker.publishMany(Orders, range(12), { key: "a" });
    const before = Date.now();
    const options = { group: "g", concurrency: 5, [option]: { limit: 3, per: 100 } };
    await Promise.all(
      range(2).map(() =>
        twin()
          .subscribe(Orders, () => void starts.push(Date.now() - before), options)
          .drain(),
      ),
    );
    expect(starts.map((at, n) => at >= Math.floor(n / 3) * 100)).toEqual(Array(12).fill(true));
  },
);

test("what waits for its key is still handled after a deploy drops the limit", async () => {
  const { broker, twin } = setUp();
  await broker.publishMany(Orders, range(50), { key: "a" });
  await broker
    .subscribe(Orders, () => Promise.reject(new Error("no")), { group: "collector", ordered: true, backoff: 300 })
    .drain({ concurrency: 5 });
  const deployed = twin();
  const seen = collect(deployed, Orders);
  await deployed.work();
  await settled(broker);
  expect(seen.sort((a, b) => a - b)).toEqual(range(50));
});

test("a stream's partitions are fixed once it is used, and a publisher with no say follows them", async () => {
  const { broker, twin } = setUp();
  const Wide = defineStream("wide", { partitions: 4 });
  const first = await broker.publish(Wide, 1, { key: "k" });
  const second = await twin().publish(defineStream("wide"), 2, { key: "k" });
  expect(second.id.split("/")[1]).toBe(first.id.split("/")[1]);
  await expect(twin().publish(defineStream("wide", { partitions: 8 }), 3)).rejects.toThrow(/cannot become/);
  await expect(
    twin()
      .subscribe(defineStream("wide"), () => {}, { group: "g" })
      .work(),
  ).rejects.toThrow(/cannot become/);
});

test("a seek waits for a key's running message, then replays or skips the key in order", async () => {
  const { broker } = setUp();
  const [gate, group] = [gated(), broker.group(Orders, "g")];
  await broker.publishMany(Orders, range(1200), { key: "k" });
  await broker
    .subscribe(Orders, (n) => (gate.started.length < 3 || n === 5 ? gate.handler(n) : void gate.started.push(n)), {
      group: "g",
      ordered: true,
    })
    .work({ concurrency: 5, prefetch: 0 });
  const seekDuring = async (n, to) => {
    await gate.untilRunning([n]);
    const seeking = group.seek(to);
    // Sent behind the seek's first call, on the same connection.
    await broker.stats();
    gate.end(n);
    await seeking;
  };
  for (const n of [0, 1]) await gate.untilRunning([n]).then(() => gate.end(n));
  await seekDuring(2, "oldest");
  await seekDuring(5, "newest");
  await settled(broker);
  expect(gate.started).toEqual([0, 1, 2, ...range(6)]);
});

test("a key goes on after someone else has acknowledged its running message", async () => {
  const { broker, keyOf } = setUp();
  const gate = gated();
  const [first] = await broker.publishMany(keyed(Orders, ["a1", "a2"]));
  await broker.subscribe(Orders, gate.handler, { group: "g", ordered: true }).work({ concurrency: 2, prefetch: 0 });
  await gate.untilRunning(["a1"]);
  await redisClient().xack(keyOf(Orders), "g", first.id);
  gate.end("a1");
  await gate.untilRunning(["a2"]);
});

test("what was claimed behind a slow message is handed back, so a pause holds it", async () => {
  const { broker } = setUp();
  const [slow, seen] = [latch(), []];
  await broker.publishMany(Orders, range(5000), { key: "k" });
  const handler = (n) =>
    seen.push(n) &&
    n === 2000 &&
    broker
      .group(Orders, "g")
      .pause()
      .then(() => new Promise((done) => setTimeout(done, 300)))
      .then(slow.open);
  await broker.subscribe(Orders, handler, { group: "g", ordered: true }).drain();
  await slow;
  expect(seen).toEqual(range(2001));
});
