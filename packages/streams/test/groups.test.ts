import { eventually, forever, keysUnder, latch, ownRedis, range, redisClient } from "@scallion/harness";
import { expect, test } from "vitest";
import {
  AckMessage,
  BaseMiddleware,
  defineStream,
  NackMessage,
  RejectMessage,
  ValidationError,
} from "../dist/index.js";
import { collect, Invoices, Orders, setUp } from "./support.ts";

test("each group gets every message, in order, from the oldest", async () => {
  const { broker } = setUp();
  await broker.publishMany(Orders, range(2500));
  expect(await broker.stats()).toMatchObject([
    { stream: "orders", group: undefined, length: 2500, lag: 2500, pending: 0, dead: 0 },
  ]);
  const seen = ["billing", "shipping"].map((group) => collect(broker, Orders, { group }));
  await broker.drain();
  await broker.publish(Orders, "unread");
  expect(seen).toEqual([range(2500), range(2500)]);
  expect(await broker.stats()).toMatchObject(
    ["billing", "shipping"].map((group) => ({ stream: "orders", group, length: 2501, lag: 1, pending: 0, dead: 0 })),
  );
});

test("retries, dead letters and replay belong to one group", async () => {
  const { broker } = setUp();
  const healthy = collect(broker, Orders);
  let tries = 0;
  broker.subscribe(Orders, () => (++tries < 3 ? Promise.reject(new Error("no")) : undefined), {
    group: "flaky",
    attempts: 2,
    backoff: 0,
  });
  const { id } = await broker.publish(Orders, "one");
  await broker.drain();
  expect(await broker.deadLetters.list()).toMatchObject([{ id, group: "flaky", input: "one", attempt: 2 }]);
  await broker.deadLetters.replay(id);
  await broker.drain();
  expect([healthy, tries, await broker.deadLetters.list()]).toEqual([["one"], 3, []]);
});

test("a long backoff holds up nothing behind it", async () => {
  const { broker } = setUp();
  const seen = [];
  broker.subscribe(Orders, (n) => (n < 50 ? Promise.reject(new Error("no")) : seen.push(n)), {
    group: "g",
    backoff: "1h",
  });
  await broker.publishMany(Orders, range(52));
  await broker.drain();
  expect([seen, await broker.stats()]).toMatchObject([[50, 51], [{ pending: 50, lag: 0 }]]);
});

const raise = (error) => () => Promise.reject(error);
test.each([
  ["AckMessage", raise(new AckMessage()), 1, undefined],
  ["NackMessage", raise(new NackMessage()), 3, "NackMessage"],
  ["RejectMessage", raise(new RejectMessage()), 1, "RejectMessage"],
  ["ctx.ack", (ctx) => ctx.ack() ?? Promise.reject(new Error("after the ack")), 1, undefined],
  ["ctx.nack", (ctx) => ctx.nack(), 3, "NackMessage"],
  ["ctx.reject", (ctx) => ctx.reject(), 1, "RejectMessage"],
])("%s ends a delivery, from a handler or a middleware", async (_name, act, tries, deadAs) => {
  const { broker } = setUp();
  const seen = { handler: 0, middleware: 0 };
  const counted = (ctx) => ++seen[ctx.group] && act(ctx);
  const options = { attempts: 3, backoff: 0 };
  broker.subscribe(Orders, (_body, ctx) => counted(ctx), { ...options, group: "handler" });
  broker.subscribe(Orders, raise(new Error("unreached")), { ...options, group: "middleware", middleware: [counted] });
  await broker.publish(Orders, 1);
  await broker.drain();
  expect(seen).toEqual({ handler: tries, middleware: tries });
  expect((await broker.deadLetters.list()).map(({ error }) => error.name)).toEqual(deadAs ? [deadAs, deadAs] : []);
});

test("other languages can read our entries and write their own", async () => {
  const { broker, keyOf } = setUp();
  const redis = redisClient();
  const seen = [];
  await broker.publish(Orders, { n: 1 }, { headers: { tenant: "acme" } });
  expect((await redis.xrange(keyOf(Orders), "-", "+"))[0][1]).toEqual(["data", '{"n":1}', "tenant", "acme"]);
  await redis.xadd(keyOf(Orders), "*", "lang", "go", "data", '{"n":2}');
  await redis.xadd(keyOf(Orders), "*", "no", "body");
  await broker
    .subscribe(Orders, (body, ctx) => seen.push([body, ctx.headers, ctx.raw.fields.data]), { group: "g" })
    .drain();
  expect(seen).toEqual([
    [{ n: 1 }, { tenant: "acme" }, '{"n":1}'],
    [{ n: 2 }, { lang: "go" }, '{"n":2}'],
  ]);
  expect(await broker.deadLetters.list()).toMatchObject([
    { error: expect.any(ValidationError), headers: { no: "body" } },
  ]);
});

test("a hook that changes the PublishCommand changes what is published", async () => {
  const { broker } = setUp();
  class Divert extends BaseMiddleware {
    aroundSend(command, next) {
      expect([this.broker, command.approximate]).toEqual([broker, true]);
      Object.assign(command, { stream: "invoices", body: command.body * 10, maxlen: 2, approximate: false });
      return next();
    }
  }
  await broker.use(new Divert()).publishMany(Orders, range(5));
  const seen = collect(broker, Invoices);
  await broker.drain();
  expect(seen).toEqual([30, 40]);
});

test("a new group starts where it is told to, and one that exists stays where it is", async () => {
  const { broker, twin, keyOf } = setUp();
  for (const id of ["1000-0", "2000-0", "2000-1", "3000-0"])
    await redisClient().xadd(keyOf(Orders), id, "data", `"${id}"`);
  const starts = ["oldest", "2000-1", new Date(2000), "newest"];
  const seen = starts.map((from, n) => collect(broker, Orders, { group: `group ${n}`, from }));
  await broker.drain();
  expect(seen).toEqual([
    ["1000-0", "2000-0", "2000-1", "3000-0"],
    ["2000-1", "3000-0"],
    ["2000-0", "2000-1", "3000-0"],
    [],
  ]);
  await broker.publish(Orders, "new");
  const again = twin();
  const later = collect(again, Orders, { group: "group 3", from: "oldest" });
  await again.drain();
  expect(later).toEqual(["new"]);
});

test.each([
  ["always", () => Promise.reject(new Error("no")), { tries: 1, dead: 0 }],
  ["always", (ctx) => ctx.reject(), { tries: 1, dead: 1 }],
  ["before", () => Promise.reject(new Error("no")), { tries: 1, dead: 0 }],
  ["manual", (ctx) => ctx.ack(), { tries: 1, dead: 0 }],
  ["manual", () => {}, { tries: 3, dead: 1 }],
])("with ack %s, a handler that does %s comes to %j", async (ack, act, { tries, dead }) => {
  const { broker } = setUp();
  const attempts = [];
  await broker.publish(Orders, 1);
  await broker
    .subscribe(Orders, (_body, ctx) => attempts.push(ctx.attempt) && act(ctx), {
      group: "g",
      ack,
      attempts: 3,
      backoff: 0,
    })
    .drain();
  expect([attempts.length, await broker.stats()]).toMatchObject([tries, [{ pending: 0, dead }]]);
});

test("with ack before, only the message whose handler had begun is not delivered again", async () => {
  const { broker, twin } = setUp();
  const started = latch();
  await broker.publishMany(Orders, range(5));
  const worker = await broker
    .subscribe(Orders, () => started.open() || forever(), { group: "collector", ack: "before" })
    .work({ prefetch: 4 });
  await started;
  await worker.stop({ timeout: 0 });
  const next = twin();
  const seen = collect(next, Orders);
  await next.drain();
  expect(seen).toEqual([1, 2, 3, 4]);
});

test("subscribeBatch hands over batches from all partitions, and each item fails or publishes alone", async () => {
  const { broker } = setUp();
  const [Wide, sizes] = [defineStream("wide", { partitions: 3 }), []];
  const seen = collect(broker, Invoices);
  await broker.publishMany(Wide, range(30));
  const handler = (items) =>
    sizes.push(items.length) &&
    items.map((item) => (item.input === 7 ? item.fail(new RejectMessage()) : item.input * 2));
  await broker.subscribeBatch(Wide, handler, { group: "g", size: 10, publishTo: Invoices }).drain();
  expect([Math.max(...sizes), seen.sort((a, b) => a - b)]).toEqual([
    expect.toSatisfy((size) => size > 1 && size <= 10),
    range(30).flatMap((n) => (n === 7 ? [] : n * 2)),
  ]);
  expect(await broker.deadLetters.list()).toMatchObject([{ input: 7, id: expect.stringMatching(/\/1$/) }]);
});

test("each broadcast subscriber sees every message from its start, and leaves nothing behind", async () => {
  const { broker, twin, prefix } = setUp();
  await broker.publish(Orders, "before");
  const listeners = range(3).map(() => twin());
  const seen = listeners.map((listener) => collect(listener, Orders, { group: undefined, broadcast: true }));
  await Promise.all(listeners.map((listener) => listener.work()));
  await broker.publishMany(Orders, range(100));
  await eventually(() => expect(seen).toEqual(Array(3).fill(range(100))));
  await Promise.all(listeners.map((listener) => listener.close()));
  expect([
    await broker.stats(),
    (await keysUnder(prefix)).filter((key) => /broadcast/.test(key) && !/receipt/.test(key)),
  ]).toMatchObject([[{ group: undefined }], []]);
});

test("fifty streams are worked on two connections", async () => {
  const { url } = await ownRedis();
  const { broker } = setUp({ redis: url });
  const streams = range(50).map((n) => defineStream(`stream ${n}`));
  const seen = streams.map((stream) => collect(broker, stream));
  await broker.work();
  await broker.publishMany(streams.map((stream, body) => ({ stream, body })));
  await eventually(() => expect(seen.flat()).toEqual(range(50)));
  // The third is this one.
  expect((await redisClient(url).client("LIST")).trim().split("\n")).toHaveLength(3);
});

test.each([
  [{}, /either a group or broadcast/],
  [{ group: "g", broadcast: true }, /either a group or broadcast/],
  [{ group: "g", from: "yesterday" }, /"oldest", "newest"/],
  [{ group: "g", ack: "never" }, /ack/],
  [{ group: "g", globalConcurrency: 3 }, /4 partitions/],
])("a subscription with %j is refused at the call", (options, message) => {
  expect(() => setUp().broker.subscribe(defineStream("wide", { partitions: 4 }), () => {}, options)).toThrow(message);
});

test("a group subscribes once, and no group's name stands in the way of a broadcast", () => {
  const { broker } = setUp();
  collect(broker, Orders, { group: "undefined" });
  expect(() => collect(broker, Orders, { group: "undefined" })).toThrow("already subscribed");
  expect(() => broker.subscribe(Orders, () => {}, { broadcast: true })).not.toThrow();
});
