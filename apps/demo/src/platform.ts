// What a platform team writes once, for jobs, runs and messages alike.
import { AsyncLocalStorage } from "node:async_hooks";
import { carry } from "@scallion/headers";
import { type Middleware, PermanentError } from "@scallion/kernel";
import { otel } from "@scallion/otel";

export const currentTenant = new AsyncLocalStorage<string>();

const tenancy: Middleware<object, { tenant: string }> = (_ctx, next) => {
  const tenant = currentTenant.getStore();
  if (!tenant) throw new PermanentError("This work has no tenant");
  return next({ tenant });
};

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

export const middleware = [otel(), carry({ tenant: currentTenant }), tenancy, timing] as const;
