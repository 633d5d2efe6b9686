import { range, redisClient } from "@scallion/harness";
import { expect, test } from "vitest";
import { AckMessage, BaseMiddleware, NackMessage, RejectMessage, ValidationError } from "../dist/index.js";
import { collect, Invoices, Orders, setUp } from "./support.ts";

test("each group gets every message, in order, from the oldest", async () => {
  const { broker } = setUp();
  await broker.publishMany(Orders, range(2500));
  expect(await broker.stats()).toEqual([
    { stream: "orders", group: undefined, length: 2500, lag: 2500, pending: 0, dead: 0 },
  ]);
  const seen = ["billing", "shipping"].map((group) => collect(broker, Orders, { group }));
  await broker.drain();
  await broker.publish(Orders, "unread");
  expect(seen).toEqual([range(2500), range(2500)]);
  expect(await broker.stats()).toEqual(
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
