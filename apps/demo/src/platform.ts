// What a platform team writes once: every service that opens its app here gets tenancy, logging and tracing.
import { otel } from "@scallion/otel";
import { type App, createApp, type Middleware, PermanentError } from "@scallion/sdk";
import type { Addresses } from "@scallion/services";
import { z } from "zod";

const Metadata = z.object({ tenant: z.string().min(1) });

export type CompanyApp = App<{ tenant: string }, z.infer<typeof Metadata>>;

function tenantOf(metadata: unknown): string {
  if (metadata === undefined) throw new PermanentError("This work has no tenant");
  return Metadata.parse(metadata).tenant;
}

const timing: Middleware<{ tenant: string }> = async (ctx, next) => {
  const start = performance.now();
  try {
    return await next();
  } finally {
    const took = `${(performance.now() - start).toFixed(1)} ms`;
    console.log(
      `  ${ctx.tenant.padEnd(8)}${ctx.kind.padEnd(10)}${ctx.name.padEnd(14)}${ctx.outcome?.padEnd(11)}${took}`,
    );
  }
};

/** A send without a tenant is refused, and what a handler sends inherits its tenant. */
export function openApp({ redis, postgres, namespace }: Addresses): CompanyApp {
  return createApp({ redis, postgres, prefix: namespace, schema: namespace, metadata: Metadata })
    .use(otel())
    .onEnqueue(({ metadata }) => tenantOf(metadata))
    .use((ctx, next) => next({ tenant: tenantOf(ctx.metadata) }))
    .use(timing)
    .onError(({ step, error }) => console.log(`  The step "${step}" failed, and will be retried: ${error}`));
}
