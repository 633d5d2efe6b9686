import { AsyncLocalStorage } from "node:async_hooks";
import { carry } from "@scallion/headers";
import type { Middleware } from "@scallion/kernel";
import { otel } from "@scallion/otel";
import { createQueue, defineTask } from "@scallion/queue";
import { createBroker, defineStream, idempotent } from "@scallion/streams";
import { createWorkflows, defineEvent, defineWorkflow } from "@scallion/workflow";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

const [redis, postgres] = ["", ""];
const Order = z.object({ id: z.string(), at: z.string().transform((text) => new Date(text)) });
const Mail = defineTask("mail", { input: Order, output: z.string() });
const Checkout = defineWorkflow("checkout", { input: Order, output: z.number() });
const Orders = defineStream("orders", { body: Order });
const order = { id: "1", at: "2027-01-01" };

const tenancy: Middleware<object, { tenant: string }> = (_ctx, next) => next({ tenant: "acme" });
const planning: Middleware<{ tenant: string }, { plan: number }> = (ctx, next) => next({ plan: ctx.tenant.length });

test("context, metadata and the keys given to next reach the handler", () => {
  createQueue({ redis, context: { mailer: { send: () => 1 } }, metadata: z.object({ region: z.string() }) })
    .use(async (_ctx, next) => next({ tenant: "acme" }))
    .use((ctx, next) => next({ ...ctx, plan: ctx.tenant.length }))
    .use(async (_ctx, next) => void (await next()))
    .handle(Mail, (input, ctx) => {
      expectTypeOf(input).toEqualTypeOf<{ id: string; at: Date }>();
      expectTypeOf(ctx.input).toEqualTypeOf(input);
      expectTypeOf(ctx.mailer.send()).toBeNumber();
      expectTypeOf(ctx.tenant).toBeString();
      expectTypeOf(ctx.plan).toBeNumber();
      expectTypeOf(ctx.metadata).toEqualTypeOf<{ region: string } | undefined>();
      return "sent";
    });
});

test("the input is unknown in middleware", () => {
  createQueue({ redis }).use((ctx, next) => expectTypeOf(ctx.input).toBeUnknown() && next());
});

test("a key that only one branch adds is not promised", () => {
  createQueue({ redis })
    .use((ctx, next) => (ctx.attempt > 1 ? next({ tenant: "acme" }) : next()))
    // @ts-expect-error
    .handle(Mail, (_input, ctx) => ctx.tenant);
});

test("a middleware cannot come before what it needs", () => {
  createQueue({ redis }).use(tenancy).use(planning);
  // @ts-expect-error
  createQueue({ redis }).use(planning);
  createQueue({ redis, middleware: [tenancy, planning] });
  // @ts-expect-error
  createQueue({ redis, middleware: [planning, tenancy] });
  // @ts-expect-error
  createQueue({ redis }).handle(Mail, () => "", { middleware: [planning] });
});

test("keys from middleware lists reach the handler", () => {
  createQueue({ redis, middleware: [tenancy] }).handle(
    Mail,
    (_input, ctx) => {
      expectTypeOf(ctx.tenant).toBeString();
      expectTypeOf(ctx.plan).toBeNumber();
      return "";
    },
    { middleware: [planning] },
  );
  createQueue({ redis, middleware: [(ctx, next) => next({ size: ctx.id.length })] }).handle(Mail, (_input, ctx) => {
    expectTypeOf(ctx.size).toBeNumber();
    return "";
  });
});

test("one value works on all engines", () => {
  const [traced, carried] = [otel(), carry({ user: new AsyncLocalStorage<string>() })];
  createQueue({ redis })
    .use(traced)
    .use(carried)
    .use(tenancy)
    .handle(Mail, (_input, ctx) => ctx.tenant);
  createWorkflows({ postgres })
    .use(traced)
    .use(carried)
    .use(tenancy)
    .handle(Checkout, (_input, ctx) => ctx.tenant.length);
  createBroker({ redis })
    .use(traced)
    .use(carried)
    .use(tenancy)
    .subscribe(Orders, (_body, ctx) => ctx.tenant + ctx.group, { group: "g" });
});

test("senders use a schema's input type, and get the output type back", async () => {
  const queue = createQueue({ redis, metadata: z.object({ region: z.string() }) });
  expectTypeOf(await (await queue.enqueue(Mail, order)).result()).toBeString();
  // @ts-expect-error
  await queue.enqueue(Mail, { ...order, at: new Date() });
  // @ts-expect-error
  await queue.enqueue(Mail, order, { metadata: { region: 1 } });
  // @ts-expect-error
  await queue.enqueue(Checkout, order);
  // @ts-expect-error
  queue.handle(Mail, () => 1);
});

test("a workflow's operations are typed", () => {
  const Paid = defineEvent("paid", { payload: z.object({ orderId: z.string() }) });
  createWorkflows({ postgres }).handle(Checkout, async (_order, ctx) => {
    expectTypeOf(await ctx.step("one", async () => 1n)).toBeBigInt();
    expectTypeOf(await ctx.waitForEvent("paid", Paid, { match: { orderId: "1" } })).toEqualTypeOf<{
      orderId: string;
    }>();
    // @ts-expect-error
    await ctx.waitForEvent("paid", Paid, { match: { order: "1" } });
    return ctx.invokeAndWait("child", Checkout, order);
  });
});

test("send is typed by the queue's tasks, and a mixed bulk call by each of its own", async () => {
  const Count = defineTask("count", { input: z.number(), output: z.number() });
  const queue = createQueue({ redis, tasks: [Mail, Count] }).use(tenancy);
  expectTypeOf(await (await queue.send("count", 1)).result()).toBeNumber();
  // @ts-expect-error
  await queue.send("count", order);
  // @ts-expect-error
  await queue.send("cuont", 1);
  await createQueue({ redis }).send("anything");
  const [mail, count] = await queue.enqueueMany([
    { task: Mail, input: order },
    { task: Count, input: 1 },
  ]);
  expectTypeOf([await mail.result(), await count.result()] as const).toEqualTypeOf<readonly [string, number]>();
  // @ts-expect-error
  await queue.enqueueMany([{ task: Mail, input: 1 }]);
});

test("a batch has typed inputs and results, and no context", () => {
  createQueue({ redis, context: { mailer: 1 } }).handleBatch(Mail, (items, batch) => {
    // @ts-expect-error
    batch.mailer;
    return items.map(({ input }) => input.at.toISOString());
  });
});

test("signals, undos, triggers and waitForAny are typed", async () => {
  const Placed = defineEvent("placed", { payload: Order });
  const Approve = defineWorkflow("approve", { input: Order, signals: { approval: z.boolean() } });
  const workflows = createWorkflows({ postgres });
  workflows.handle(
    Approve,
    async (_order, ctx) => {
      await ctx.step("charge", async () => 1, { undo: (charge) => expectTypeOf(charge).toBeNumber() });
      expectTypeOf(await ctx.waitForSignal("wait", "approval")).toBeBoolean();
      // @ts-expect-error
      await ctx.waitForSignal("wait", "aproval");
      const child = await ctx.invoke("child", Checkout, order);
      const first = await ctx.waitForAny("any", {
        yes: { signal: "approval" },
        done: { run: child },
        late: { after: "1h" },
      });
      if (first.winner === "yes") expectTypeOf(first.value).toBeBoolean();
      if (first.winner === "done") expectTypeOf(first.value).toBeNumber();
      expectTypeOf(await ctx.invokeManyAndWait("all", Checkout, [order])).toEqualTypeOf<number[]>();
    },
    { on: { event: Placed, filter: (placed) => placed.at.getTime() > 0 } },
  );
  // @ts-expect-error
  workflows.handle(Checkout, () => 1, { on: defineEvent("other", { payload: z.number() }) });
  const run = await workflows.start(Approve, order);
  await run.signal("approval", true);
  // @ts-expect-error
  await run.signal("approval", "yes");
});

test("idempotent gets the typed ctx, and publishTo types the result", () => {
  const Totals = defineStream("totals", { body: z.number() });
  const broker = createBroker({ redis });
  broker.subscribe(Orders, (body) => body.at.getTime(), {
    group: "g",
    publishTo: Totals,
    middleware: [idempotent({ key: (ctx) => expectTypeOf(ctx.input.at).toEqualTypeOf<Date>() && ctx.input.id })],
  });
  // @ts-expect-error
  broker.subscribe(Orders, (body) => body.id, { group: "g", publishTo: Totals });
});
