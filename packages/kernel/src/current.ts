import { AsyncLocalStorage } from "node:async_hooks";
import type { Ctx } from "./context.ts";

/** A part of an attempt. An engine tells its parts apart by these, since a second storage would slow every promise. */
export interface Frame {
  readonly ctx: Ctx;
}

/** A global symbol, so that two copies of the kernel in one process share the storage. */
const KEY = Symbol.for("scallion.current");
const globals = globalThis as { [KEY]?: AsyncLocalStorage<Frame> };
globals[KEY] ??= new AsyncLocalStorage();

export const ambient: AsyncLocalStorage<Frame> = globals[KEY];

/** The ctx of the attempt that this code runs in, or undefined outside any. */
export function current<Added extends object = object>(): (Ctx & Added) | undefined {
  return ambient.getStore()?.ctx as (Ctx & Added) | undefined;
}
