import { createQueue } from "@scallion/queue";
import type { Addresses } from "@scallion/services";
import { createBroker, idempotent } from "@scallion/streams";
import { createWorkflows } from "@scallion/workflow";
import { Checkout, PaidOrders, SendReceipt } from "./contracts.ts";
import { middleware } from "./platform.ts";

/** The one order whose first charge fails. */
export const UNLUCKY_ORDER = "order-2";

export function openShop({ redis, postgres, namespace }: Addresses) {
  const workflows = createWorkflows({ postgres, schema: namespace, middleware });
  const queue = createQueue({ redis, prefix: namespace, middleware });
  const broker = createBroker({ redis, prefix: namespace, middleware });
  const effects: string[] = [];

  workflows.onError(({ step, error }) => console.log(`  The step "${step}" failed, and will be retried: ${error}`));
  workflows.handle(Checkout, async (order, ctx) => {
    const charge = await ctx.step(
      "charge",
      ({ attempt, idempotencyKey }) => {
        if (order.id === UNLUCKY_ORDER && attempt === 1) throw new Error("The card network timed out");
        return `charge-${idempotencyKey.slice(0, 8)}`;
      },
      { backoff: "200ms" },
    );
    await ctx.step(
      "receipt",
      async ({ idempotencyKey }) => (await queue.enqueue(SendReceipt, order, { id: idempotencyKey })).id,
    );
    await ctx.step("announce", () => broker.publish(PaidOrders, order));
    return charge;
  });

  queue.handle(SendReceipt, (order, ctx) => void effects.push(`${ctx.tenant} ${order.id}: mailed to ${order.email}`));

  for (const [group, done] of [
    ["billing", "invoiced"],
    ["shipping", "shipped"],
  ] as const) {
    broker.subscribe(PaidOrders, (order, ctx) => void effects.push(`${ctx.tenant} ${order.id}: ${done}`), {
      group,
      middleware: [idempotent({ key: (ctx) => ctx.input.id })],
    });
  }

  return { workflows, queue, broker, effects };
}
