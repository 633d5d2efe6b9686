import type { AsyncLocalStorage } from "node:async_hooks";
import { type Ctx, type Plugin, UsageError } from "@scallion/kernel";

/** The part of an AsyncLocalStorage that `carry` uses. Its methods make it fit a storage of any type. */
export type CarriedStorage = Pick<AsyncLocalStorage<unknown>, "getStore"> & {
  run<Result>(value: never, fn: () => Result): Result;
};

/**
 * Takes AsyncLocalStorage values from a sender to its handler, each in the header that its key names. A handler's
 * own sends carry them on. A header that the call itself sets is left as it is.
 */
export function carry(storages: Readonly<Record<string, CarriedStorage>>): Plugin {
  const carried = Object.entries(storages);
  for (const [header, storage] of carried) {
    if (typeof storage?.getStore !== "function")
      throw new UsageError(`carry() takes an AsyncLocalStorage for "${header}"`);
  }

  const enter = <Result>(ctx: Ctx, fn: () => Result, from = 0): Result => {
    const [header, storage] = carried[from] ?? [];
    if (header === undefined || !storage) return fn();
    const inner = () => enter(ctx, fn, from + 1);
    return Object.hasOwn(ctx.headers, header) ? storage.run(ctx.headers[header] as never, inner) : inner();
  };

  return {
    name: "carry",
    aroundSend(send, next) {
      for (const [header, storage] of carried) {
        const value = storage.getStore();
        if (value !== undefined && !Object.hasOwn(send.headers, header)) send.headers[header] = value;
      }
      return next();
    },
    aroundAttempt: (ctx, next) => enter(ctx, () => next()),
  };
}
