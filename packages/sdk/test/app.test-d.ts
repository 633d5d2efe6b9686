import { createApp, defineStream, defineTask, defineWorkflow } from "@scallion/sdk";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

const Mail = defineTask("mail", { input: z.object({ to: z.string() }), output: z.string() });
const Checkout = defineWorkflow("checkout", { input: z.number(), output: z.boolean() });
const Orders = defineStream("orders", { body: z.date() });

const app = createApp({
  redis: "",
  postgres: "",
  context: { region: "eu" },
  metadata: z.object({ tenant: z.string() }),
}).use((ctx, next) => next({ tenant: ctx.metadata?.tenant ?? "nobody" }));

test("each handler gets its own engine's ctx, with what the app adds", () => {
  app
    .handle(Mail, ({ to }, ctx) => {
      expectTypeOf([ctx.tenant, ctx.region]).toEqualTypeOf<string[]>();
      expectTypeOf(ctx).not.toHaveProperty("step");
      return to;
    })
    .handle(Checkout, (cents, ctx) => ctx.step(ctx.tenant, () => cents > 0))
    .subscribe(Orders, (date, ctx) => [date.getTime(), ctx.ack, ctx.tenant], { group: "all" });
  // @ts-expect-error The result must fit the contract.
  app.handle(Mail, () => 7);
});

test("sends are typed by the contract and the metadata schema", async () => {
  const acme = app.with({ metadata: { tenant: "acme" } });
  expectTypeOf(await (await acme.enqueue(Mail, { to: "a" })).result()).toBeString();
  expectTypeOf(await (await acme.start(Checkout, 1)).result()).toBeBoolean();
  // @ts-expect-error A tenant is text.
  app.with({ metadata: { tenant: 7 } });
  // @ts-expect-error The body is a Date.
  await acme.publish(Orders, "today");
});
