import {
  addresses,
  eventually,
  faultyLink,
  forever,
  keysUnder,
  latch,
  own,
  ownRedis,
  range,
  redisClient,
  seeded,
} from "@scallion/harness";
import { startCluster } from "@scallion/services";
import fc from "fast-check";
import { expect, test } from "vitest";
import { defineStream, idempotent, NotFoundError, RejectMessage, StoreError } from "../dist/index.js";
import { collect, Invoices, Orders, setUp } from "./support.ts";

const stands = (broker, rows) => eventually(async () => expect(await broker.stats()).toMatchObject(rows));

test("short retention trims only what a slow and a fast group have both acknowledged, and no stream without a group", async () => {
  const { broker } = setUp({ retention: 1 });
  const [go, slow] = [latch(), []];
  const fast = collect(broker, Orders, { group: "fast" });
  broker.subscribe(Orders, async (n) => slow.push(n === 400 ? await go.then(() => n) : n), { group: "slow" });
  await broker.work({ prefetch: 0 });
  await broker.publishMany(Orders, range(1000));
  await broker.publish(Invoices, 1);
  await stands(broker, [{ length: 1 }, { length: 600, lag: 0 }, { length: 600, lag: 599, pending: 1 }]);
  go.open();
  await stands(broker, [{ length: 1 }, { length: 0, lost: 0 }, { length: 0, lost: 0 }]);
  expect([fast, slow]).toEqual([range(1000), range(1000)]);
});

test("by default nothing recent is trimmed, nor anything of someone else's stream", async () => {
  const { broker, prefix, keyOf } = setUp();
  const Legacy = defineStream("legacy", { redisKey: `${prefix}:legacy` });
  for (const key of [keyOf(Orders), Legacy.redisKey])
    for (const id of ["1000-0", "*"]) await redisClient().xadd(key, id, "data", "1");
  for (const stream of [Orders, Legacy]) collect(broker, stream);
  await broker.drain();
  await broker.drain();
  expect(await broker.stats()).toMatchObject([
    { stream: "legacy", length: 2 },
    { stream: "orders", length: 1 },
  ]);
});

test("after 50,000 are published and acknowledged, the stream's real length has stayed bounded", async () => {
  const { broker, keyOf } = setUp({ retention: 1 });
  const seen = collect(broker, Orders, { concurrency: 10 });
  await broker.work();
  for (const _ of range(5)) {
    await broker.publishMany(Orders, range(10_000));
    await eventually(async () => expect(await redisClient().xlen(keyOf(Orders))).toBe(0));
  }
  expect(seen).toHaveLength(50_000);
});

test.each([
  ["maxlen", (broker) => broker.publish(Orders, "last", { maxlen: 11, approximate: false })],
  [
    "XTRIM",
    (broker, key) =>
      redisClient()
        .xtrim(key, "MAXLEN", 10)
        .then(() => broker.publish(Orders, "last")),
  ],
])("after a forced trim by %s the loss is reported, and the pending list drains", async (_, trim) => {
  const { broker, twin, lines, keyOf } = setUp();
  await broker.publishMany(Orders, range(100));
  const worker = await broker.subscribe(Orders, forever, { group: "collector", concurrency: 5 }).work();
  await stands(broker, [{ pending: 5 }]);
  await trim(broker, keyOf(Orders));
  await worker.stop({ timeout: 0 });
  const next = twin();
  const seen = collect(next, Orders);
  await next.drain();
  expect([seen, await broker.stats()]).toMatchObject([
    [...range(100).slice(90), "last"],
    [{ lost: 90, lag: 0, pending: 0 }],
  ]);
  expect(lines.reduce((sum, { fields }) => sum + (fields.lost ?? 0), 0)).toBe(90);
});

test("250 messages outlive their consumer and its rescuer, with no new traffic, and dead names go only once empty", async () => {
  const { broker, twin, keyOf } = setUp();
  const consumers = () => redisClient().xinfo("CONSUMERS", keyOf(Orders), "collector");
  await broker.publishMany(Orders, range(250));
  for (const dies of ["holding", "mid-claim"]) {
    const [link, started] = [await faultyLink(addresses.redis), latch()];
    let toStart = dies === "holding" ? 250 : 1;
    await twin({ redis: link.url })
      .subscribe(Orders, () => (--toStart === 0 && started.open()) || forever(), {
        group: "collector",
        concurrency: dies === "holding" ? 250 : 100,
      })
      .work();
    await started;
    link.cut();
    if (dies === "holding") expect(await consumers()).toEqual([expect.arrayContaining(["pending", 250])]);
  }
  const seen = collect(broker, Orders, { concurrency: 10 });
  await broker.work();
  await stands(broker, [{ pending: 0, dead: 0 }]);
  await broker.close();
  expect([seen.sort((a, b) => a - b), await consumers()]).toEqual([range(250), []]);
});

test("stats tell the age of the oldest message that a group has not finished with", async () => {
  const { broker, keyOf } = setUp();
  await redisClient().xadd(keyOf(Orders), `${Date.now() - 3_600_000}-0`, "data", "1");
  await broker
    .subscribe(Orders, () => Promise.reject(new Error("no")), { group: "retrying", backoff: "1h" })
    .subscribe(Orders, () => {}, { group: "done" })
    .drain();
  expect((await broker.stats()).map(({ oldestAge }) => Math.round(oldestAge / 3_600_000))).toEqual([0, 1]);
});

test("a group can be paused, resumed, moved and removed from any process", async () => {
  const { broker, twin, prefix } = setUp();
  const [seen, other] = [collect(broker, Orders), collect(broker, Orders, { group: "other" })];
  const group = twin().group("orders", "collector");
  await expect(group.pause()).rejects.toThrow(NotFoundError);
  const worker = await broker.work();
  expect([await group.pause(), await group.pause()]).toEqual([true, false]);
  const published = await broker.publishMany(Orders, range(5));
  await stands(broker, [
    { paused: true, lag: 5 },
    { paused: false, lag: 0, pending: 0 },
  ]);
  await group.seek(published[3].id);
  await stands(broker, [{ lag: 2 }, {}]);
  await group.resume();
  await eventually(() => expect(seen).toEqual([3, 4]));
  await group.seek(new Date(0));
  await eventually(() => expect([seen, other]).toEqual([[3, 4, ...range(5)], range(5)]));
  await expect(group.remove()).rejects.toThrow(/live worker/);
  await worker.stop();
  await group.remove();
  expect([
    await broker.stats(),
    (await keysUnder(prefix)).filter((key) => /collector:(?!receipt)/.test(key)),
  ]).toMatchObject([[{ group: "other" }], []]);
});

test("moving a group back delivers its dead letters and retries afresh, once", async () => {
  const { broker } = setUp();
  const seen = [];
  const handler = (body) =>
    seen.push(body) <= 2 && Promise.reject(body === "dead" ? new RejectMessage() : new Error("no"));
  await broker.publishMany(Orders, ["dead", "retrying"]);
  await broker.subscribe(Orders, handler, { group: "g", backoff: "1h" }).drain();
  await broker.group(Orders, "g").seek("oldest");
  await broker.drain();
  expect([seen, await broker.stats()]).toMatchObject([
    ["dead", "retrying", "dead", "retrying"],
    [{ pending: 0, dead: 0, lag: 0 }],
  ]);
});

test("for any page size and direction, browsing gives each message of every partition once, by time", async () => {
  const { broker } = setUp();
  const Wide = defineStream("wide", { partitions: 3 });
  for (const n of range(40)) await broker.publish(Wide, n, { key: `k${n % 7}`, headers: { n } });
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 45 }), fc.boolean(), async (limit, newestFirst) => {
    const all = [];
    let cursor: string | undefined;
    do {
      const page = await broker.browse("wide", { limit, newestFirst, cursor });
      expect(page.items.length).toBeLessThanOrEqual(limit);
      all.push(...page.items);
      cursor = page.cursor;
    } while (cursor);
    const times = all.map(({ publishedAt }) => publishedAt * (newestFirst ? -1 : 1));
    expect(times).toEqual(times.toSorted((a, b) => a - b));
    expect(all.sort((a, b) => a.body - b.body)).toMatchObject(
      range(40).map((n) => ({ body: n, key: `k${n % 7}`, headers: { n } })),
    );
  });
  await fc.assert(property, seeded(20));
  await expect(broker.browse("none")).rejects.toThrow(NotFoundError);
});

test("bodies that are too large for one reply together all arrive, in order", async () => {
  const { broker } = setUp();
  const seen = [];
  await broker.publishMany(
    Orders,
    range(12).map((n) => ({ n, padding: "x".repeat(4_000_000) })),
    { key: "k" },
  );
  await broker.subscribe(Orders, ({ n }) => void seen.push(n), { group: "g", ordered: true }).drain({ prefetch: 40 });
  expect(seen).toEqual(range(12));
});

test("the documented ACL rule lets a tenant do everything under its prefix, and nothing under another", async () => {
  const server = await ownRedis();
  await redisClient(server.url).acl("SETUSER", ..."acme on >secret ~acme:* &acme:* +@all -@dangerous +info".split(" "));
  const { broker, twin, lines } = setUp({ redis: server.url.replace("//", "//acme:secret@"), prefix: "acme" });
  const seen = collect(broker, Invoices);
  await broker
    .subscribe(Orders, (body) => body, {
      group: "g",
      ordered: true,
      publishTo: Invoices,
      middleware: [idempotent({ key: (ctx) => ctx.input })],
    })
    .work();
  await broker.publishMany(Orders, ["a", "a", "b"], { key: "k" });
  await eventually(() => expect(seen).toEqual(["a", "b"]));
  expect([(await broker.browse(Orders)).items.length, await broker.group(Orders, "g").pause(), lines]).toEqual([
    3,
    true,
    [],
  ]);
  await expect(twin({ prefix: "globex" }).publish(Orders, 1)).rejects.toThrow(StoreError);
  await expect(broker.publish(defineStream("theirs", { redisKey: "globex:stream:{orders}" }), 1)).rejects.toThrow(
    StoreError,
  );
});

test("after an empty restart, a worker sets its group up again and misses nothing", async () => {
  const { url } = await ownRedis();
  const { broker } = setUp({ redis: url });
  const seen = collect(broker, Orders, { from: "newest" });
  await broker.work();
  await redisClient(url).flushall();
  await broker.publish(Orders, "after");
  await eventually(() => expect(seen).toEqual(["after"]));
  await stands(broker, [{ stream: "orders", group: "collector" }]);
});

test("on a Cluster, partitions spread over the nodes, and order and idempotent hold", async () => {
  const { url, nodes } = await own(startCluster);
  const { broker, lines } = setUp({ redis: url });
  const Wide = defineStream("wide", { partitions: 12 });
  const seen = collect(broker, Wide, { ordered: true, middleware: [idempotent({ key: (ctx) => `${ctx.input}` })] });
  await broker.publishMany(
    [...range(300), ...range(300)].map((body) => ({ stream: Wide, body, options: { key: `k${body % 30}` } })),
  );
  await broker.work({ concurrency: 10 });
  await stands(broker, [{ length: 600, lag: 0, pending: 0 }]);
  const byKey = (bodies) => bodies.toSorted((a, b) => (a % 30) - (b % 30));
  expect([byKey(seen), lines]).toEqual([byKey(range(300)), []]);
  for (const node of nodes) expect(await redisClient(node.url).keys("*:done:*")).not.toEqual([]);
});
