import type { Batch } from "./batch.ts";
import type { Ctx } from "./context.ts";
import { UsageError } from "./errors.ts";
import type { Layer } from "./onion.ts";
import { type Failure, HOOK_NAMES, PASSES_THROUGH, type Plugin, type StepInfo } from "./plugin.ts";
import type { Send } from "./send.ts";

/** The hooks of a list of plugins, sorted by when they run. */
export interface Hooks {
  readonly onReceive: ReadonlyArray<(ctx: Ctx) => unknown>;
  readonly aroundAttempt: readonly Layer<Ctx>[];
  readonly aroundSend: readonly Layer<Send>[];
  readonly afterSend: ReadonlyArray<(send: Send, id: string) => unknown>;
  readonly aroundBatch: readonly Layer<Batch>[];
  readonly aroundStep: readonly Layer<StepInfo>[];
  readonly onError: ReadonlyArray<(failure: Failure) => unknown>;
  readonly afterProcessed: ReadonlyArray<(ctx: Ctx, error: unknown) => unknown>;
}

/** Whether a plugin has a hook of its own, as opposed to none or an inherited pass-through. */
export function hasHook(plugin: Plugin, name: (typeof HOOK_NAMES)[number]): boolean {
  return plugin[name] !== undefined && !(PASSES_THROUGH in plugin[name]);
}

export function hooksOf(plugins: readonly Plugin[]): Hooks {
  const collect = <Name extends keyof Hooks>(name: Name) =>
    plugins.filter((plugin) => hasHook(plugin, name)).map((plugin) => plugin[name]?.bind(plugin)) as never;
  return {
    onReceive: collect("onReceive"),
    aroundAttempt: collect("aroundAttempt"),
    aroundSend: collect("aroundSend"),
    afterSend: collect("afterSend"),
    aroundBatch: collect("aroundBatch"),
    aroundStep: collect("aroundStep"),
    onError: collect("onError"),
    afterProcessed: collect("afterProcessed"),
  };
}

/** Checks what was given to `.use`, and gives a bare function the shape of a plugin. */
export function toPlugin(extension: unknown): Plugin {
  if (typeof extension === "function") {
    if (extension.prototype && HOOK_NAMES.some((name) => name in extension.prototype)) {
      throw new UsageError(`${extension.name} is a class. Pass an instance: new ${extension.name}()`);
    }
    return { name: extension.name, aroundAttempt: extension as NonNullable<Plugin["aroundAttempt"]> };
  }
  const plugin = Object(extension) as Plugin;
  const present = HOOK_NAMES.filter((name) => plugin[name] !== undefined);
  if (present.length === 0) {
    throw new UsageError(`A middleware is a function, or an object with any of: ${HOOK_NAMES.join(", ")}`);
  }
  const wrong = present.find((name) => typeof plugin[name] !== "function");
  if (wrong) throw new UsageError(`A plugin's ${wrong} must be a function`);
  return plugin;
}
