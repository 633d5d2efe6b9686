import { addresses, eventually, faultyLink, latch, range, redisClient } from "@scallion/harness";
import { expect, test } from "vitest";
import { z } from "zod";
import { defineStream, idempotent, PermanentError } from "../dist/index.js";
import { collect, countingClient, Invoices, Orders, setUp } from "./support.ts";

const byId = () => [idempotent({ key: (ctx) => ctx.input.id })];

test("publishTo publishes results other than null and undefined", async () => {
  const { broker } = setUp();
  const seen = collect(broker, Invoices);
  await broker.publishMany(Orders, [0, null, undefined, false, ""]);
  await broker.subscribe(Orders, (body) => body, { group: "g", publishTo: Invoices }).drain();
  expect(seen).toEqual([0, false, ""]);
});

test("publishTo adds one entry although the message is delivered again", async () => {
  const { broker } = setUp();
  let sends = 0;
  const seen = collect(broker, Invoices);
  await broker.publish(Orders, "one");
  broker.use({ aroundSend: (_send, next) => next().then(() => ++sends === 1 && Promise.reject(new Error("after"))) });
  await broker.subscribe(Orders, (body) => body, { group: "g", publishTo: Invoices, backoff: 0 }).drain();
  expect([sends, seen]).toEqual([2, ["one"]]);
});

test("idempotent handles a key once for each group, and marks it with the message's id and the ttl", async () => {
  const { broker, prefix } = setUp();
  const seen = ["billing", "shipping"].map((group) => collect(broker, Orders, { group, middleware: byId() }));
  const [first] = await broker.publishMany(Orders, [{ id: "a" }, { id: "a", copy: true }, { id: "b" }]);
  await broker.drain();
  expect(seen).toEqual(Array(2).fill([{ id: "a" }, { id: "b" }]));
  const [redis, key] = [redisClient(), `${prefix}:done:{orders}:billing:a`];
  expect([await redis.get(key), Math.ceil((await redis.ttl(key)) / 86_400)]).toEqual([first.id, 7]);
  expect(await broker.stats()).toMatchObject(Array(2).fill({ lag: 0, pending: 0, dead: 0 }));
});

test("a key is not done if an outer middleware or publishTo fails after the handler", async () => {
  const { broker } = setUp();
  const Numbers = defineStream("numbers", { body: z.number() });
  const seen = [];
  broker.use((ctx, next) =>
    next().then(() => (ctx.input.result === "late" ? Promise.reject(new PermanentError()) : undefined)),
  );
  broker.subscribe(Orders, ({ result }) => seen.push(result) && result, {
    group: "g",
    publishTo: Numbers,
    middleware: byId(),
  });
  await broker.publishMany(
    Orders,
    ["late", "not a number", 1, 2].map((result) => ({ id: "a", result })),
  );
  await broker.drain({ prefetch: 0 });
  expect(seen).toEqual(["late", "not a number", 1]);
});

test.each([
  ["succeeds", () => {}, ["first"]],
  ["fails", () => Promise.reject(new PermanentError()), ["first", "copy"]],
])("a copy waits while its key is in flight elsewhere, until that one %s", async (_name, end, expected) => {
  const { broker, twin } = setUp();
  const [started, finish, seen] = [latch(), latch(), []];
  const handler = ({ name }) => seen.push(name) && name === "first" && (started.open() || finish.then(end));
  const options = { group: "g", attempts: 1, middleware: byId() };
  await broker.publish(Orders, { id: "a", name: "first" });
  await broker.subscribe(Orders, handler, options).work();
  await started;
  await broker.publish(Orders, { id: "a", name: "copy" });
  await twin().subscribe(Orders, handler, options).drain();
  expect([seen, await broker.stats()]).toMatchObject([["first"], [{ pending: 2 }]]);
  finish.open();
  await eventually(async () => expect(await broker.stats()).toMatchObject([{ pending: 0 }]));
  expect(seen).toEqual(expected);
});

test("a key is done once although the reply to its ack is lost", async () => {
  const link = await faultyLink(addresses.redis);
  const { broker } = setUp({ redis: link.url });
  const seen = collect(broker, Orders, { middleware: byId() });
  const dropped = link.dropReplyTo(/completed/);
  await broker.publishMany(Orders, [{ id: "a" }, { id: "a" }]);
  await broker.drain();
  await dropped;
  expect([seen, await broker.stats()]).toMatchObject([[{ id: "a" }], [{ pending: 0 }]]);
});

test("the key of a message that was handed back holds up no copy", async () => {
  const { broker, twin } = setUp();
  const started = latch();
  await broker.publishMany(Orders, [{ id: "first" }]);
  const handler = ({ id }) => id !== "first" && (started.open() || new Promise(() => {}));
  const worker = await broker
    .subscribe(Orders, handler, { group: "collector", middleware: byId() })
    .work({ prefetch: 5 });
  await eventually(async () => expect(await broker.stats()).toMatchObject([{ lag: 0, pending: 0 }]));
  await broker.publishMany(Orders, [{ id: "a" }, { id: "b" }, { id: "b" }, { id: "a" }]);
  await started;
  await worker.stop({ timeout: 0 });
  const next = twin();
  const seen = collect(next, Orders, { middleware: byId() });
  await next.drain();
  expect([seen, await broker.stats()]).toMatchObject([[{ id: "a" }, { id: "b" }], [{ pending: 0 }]]);
});

test("a key that is no text is dead-lettered at once", async () => {
  const { broker } = setUp();
  const seen = collect(broker, Orders, { middleware: byId(), backoff: "1h" });
  await broker.publishMany(Orders, [{}, { id: "" }, { id: 7 }]);
  await broker.drain();
  expect([seen, await broker.deadLetters.list()]).toMatchObject([
    [],
    Array(3).fill({ error: expect.any(PermanentError) }),
  ]);
});

test("idempotent takes no round trip of its own for each message, even one at a time", async () => {
  const client = countingClient();
  const { broker } = setUp({ redis: client });
  const seen = collect(broker, Orders, { middleware: byId() });
  await broker.publishMany(
    Orders,
    range(3000).map((n) => ({ id: `${n % 2500}` })),
  );
  await broker.drain({ prefetch: 100 });
  expect([seen.length, client.scripts < 300]).toEqual([2500, true]);
});

test("a key that needs what middleware adds, or that is never come to, is not mistaken for one worked out ahead", async () => {
  const { broker } = setUp();
  broker.use((ctx, next) => (ctx.input.skip ? undefined : next({ tenant: ctx.input.tenant })));
  const byTenant = collect(broker, Orders, {
    group: "tenant",
    middleware: [idempotent({ key: (ctx) => `${ctx.tenant} ${ctx.input.id}` })],
  });
  const plain = collect(broker, Orders, { middleware: byId() });
  for (const body of [
    { id: "first" },
    { id: "b", skip: true },
    { id: "b", tenant: "x" },
    { id: "b", tenant: "y" },
    { id: "b" },
    { id: "b", tenant: "x" },
  ]) {
    await broker.publish(Orders, body);
    if (body.id === "first") await broker.work();
    await eventually(async () => expect(await broker.stats()).toMatchObject(Array(2).fill({ lag: 0, pending: 0 })));
  }
  expect([byTenant.map(({ tenant }) => tenant), plain.map(({ tenant }) => tenant)]).toEqual([
    [undefined, "x", "y", undefined],
    [undefined, "x"],
  ]);
});

test("on a stream with partitions, idempotent works by the message's key, and says so if there is none", async () => {
  const { broker } = setUp();
  const Wide = defineStream("wide", { partitions: 4 });
  const seen = collect(broker, Wide, { middleware: byId(), ordered: true });
  await broker.publishMany(
    range(200).map((n) => ({ stream: Wide, body: { id: `${n % 50}` }, options: { key: `k${n % 10}` } })),
  );
  await broker.publish(Wide, { id: "keyless" });
  await broker.drain({ concurrency: 4 });
  expect([seen.length, await broker.deadLetters.list()]).toMatchObject([
    50,
    [{ error: { message: expect.stringContaining("with a key") } }],
  ]);
});

test("publishTo several streams adds one entry to each, with the message's key", async () => {
  const { broker } = setUp();
  const Wide = defineStream("wide", { partitions: 4 });
  let sends = 0;
  await broker.publish(Orders, "one", { key: "k" });
  broker.use({ aroundSend: (_send, next) => next().then(() => ++sends === 1 && Promise.reject(new Error("after"))) });
  await broker.subscribe(Orders, (body) => body, { group: "g", publishTo: [Invoices, Wide], backoff: 0 }).drain();
  for (const stream of [Invoices, Wide])
    expect((await broker.browse(stream)).items).toMatchObject([{ body: "one", key: "k" }]);
  expect(sends).toBe(4);
});

test("a publish with an id is added once within the window, in any partition", async () => {
  const { broker, twin } = setUp({ dedupeWindow: "1s" });
  const Wide = defineStream("wide", { partitions: 8 });
  const [first, second] = await Promise.all([
    broker.publish(Wide, 1, { id: "x" }),
    broker.publish(Wide, 2, { id: "x" }),
  ]);
  expect([first.duplicate, second, await twin().publish(Wide, 3, { id: "x" })]).toEqual([
    false,
    ...Array(2).fill({ ...first, duplicate: true }),
  ]);
  await eventually(async () => expect((await broker.publish(Wide, 4, { id: "x" })).duplicate).toBe(false));
  expect((await broker.browse(Wide)).items.map(({ body }) => body)).toEqual([1, 4]);
});

test("a delayed message joins the stream when it is due, and not before", async () => {
  const { broker } = setUp();
  const [before, seen] = [Date.now(), []];
  await broker.publish(Orders, "later", { delay: "1s", key: "k", headers: { at: new Date(1) } });
  await broker.publish(Orders, "never", { runAt: new Date(before + 3_600_000) });
  await broker.publish(Orders, "now");
  expect(await broker.stats()).toMatchObject([{ length: 1, delayed: 2 }]);
  await broker
    .subscribe(Orders, (body, ctx) => seen.push([body, ctx.headers, Date.now() - before >= 999]), { group: "g" })
    .work();
  await eventually(() =>
    expect(seen).toEqual([
      ["now", {}, false],
      ["later", { at: new Date(1) }, true],
    ]),
  );
});

test("a key is not done if the handler fails after ctx.ack()", async () => {
  const { broker } = setUp();
  const seen = [];
  broker.subscribe(Orders, ({ n }, ctx) => seen.push(n) === 1 && (ctx.ack() ?? Promise.reject(new Error("late"))), {
    group: "g",
    middleware: byId(),
  });
  await broker.publishMany(
    Orders,
    range(3).map((n) => ({ id: "a", n })),
  );
  await broker.drain({ prefetch: 0 });
  expect(seen).toEqual([0, 1]);
});

test("idempotent marks its keys under a prefix of its own, if it is given one", async () => {
  const { broker, prefix } = setUp();
  const middleware = [idempotent({ key: (ctx) => ctx.input, prefix: `${prefix}:seen:` })];
  const { id } = await broker.publish(Orders, "a");
  await broker.subscribe(Orders, () => {}, { group: "g", middleware }).drain();
  expect(await redisClient().get(`${prefix}:seen:{orders}:g:a`)).toBe(id);
});

test("a batch subscription refuses to go without idempotent", async () => {
  const { broker } = setUp();
  broker.use(idempotent({ key: (ctx) => ctx.id })).subscribeBatch(Orders, () => {}, { group: "g" });
  await expect(broker.work()).rejects.toThrow('The plugin "idempotent" is required');
});
