import type { Ctx, Kind } from "./context.ts";
import { PermanentError, UsageError } from "./errors.ts";
import { type Hooks, hasHook } from "./hooks.ts";
import type { Logger } from "./logger.ts";
import { around, failed, type Result, succeeded } from "./onion.ts";
import type { Plugin } from "./plugin.ts";

/** One job, run or message of a batch. Its input is validated. */
export interface BatchItem<Input = unknown> extends Pick<Ctx, "id" | "attempt" | "headers" | "metadata"> {
  readonly input: Input;
  /** Fails this item alone. */
  fail(error: unknown): void;
}

/** Several items for one handler call. It has no single tenant, so no `context` and no per-attempt middleware. */
export interface Batch<Input = unknown> {
  readonly kind: Kind;
  readonly name: string;
  readonly queue: string;
  readonly items: readonly BatchItem<Input>[];
  readonly signal: AbortSignal;
  readonly logger: Logger;
}

/** Runs a batch handler inside the `aroundBatch` hooks, and gives each item's share of the outcome. */
export async function runBatch<Input>(
  hooks: Hooks,
  delivered: Omit<Batch<Input>, "items"> & { readonly items: readonly Omit<BatchItem<Input>, "fail">[] },
  handler: (items: readonly BatchItem<Input>[], batch: Batch<Input>) => unknown,
): Promise<Result[]> {
  const failures = new Map<number, Result>();
  const items = delivered.items.map((item, index) => ({
    ...item,
    fail: (error: unknown) => void failures.set(index, failed(error)),
  }));
  const batch = { ...delivered, items };
  const whole = await around(hooks.aroundBatch, batch, () => handler(items, batch)).then((returned) => {
    if (!Array.isArray(returned) || returned.length === items.length) return succeeded(returned);
    return failed(
      new PermanentError(`The handler of "${batch.name}" gave ${returned.length} results for ${items.length} items`),
    );
  }, failed);
  const results: unknown[] = Array.isArray(whole.value) ? whole.value : [];
  return items.map((_, index) => failures.get(index) ?? (whole.failed ? whole : succeeded(results[index])));
}

/** Names the plugins that a batch handler goes without. Throws if one of them is `required`. */
export function skippedByBatches(plugins: readonly Plugin[]): string[] {
  const skipped = plugins.filter((plugin) => hasHook(plugin, "aroundAttempt") && !hasHook(plugin, "aroundBatch"));
  const nameOf = (plugin: Plugin) =>
    plugin.name || (plugin.constructor === Object ? "anonymous" : plugin.constructor.name);
  const required = skipped.find((plugin) => plugin.required);
  if (required) {
    throw new UsageError(`The plugin "${nameOf(required)}" is required, but has no aroundBatch for batch handlers`);
  }
  return skipped.map(nameOf);
}
