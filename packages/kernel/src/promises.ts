export type MaybePromise<T> = T | Promise<T>;

export function isThenable(value: unknown): value is Promise<unknown> {
  return typeof (value as Promise<unknown> | undefined)?.then === "function";
}

/** Calls `visit` on each item in turn, and makes a promise only if one of the calls does. */
export function inOrder<T>(items: readonly T[], visit: (item: T) => unknown, from = 0): MaybePromise<void> {
  for (let index = from; index < items.length; index++) {
    const returned = visit(items[index] as T);
    if (isThenable(returned)) return Promise.resolve(returned).then(() => inOrder(items, visit, index + 1));
  }
}

/** Gives what `call` does, or its throw as a rejection. An async function would do that for two more promises. */
export function orRejection<Returned>(call: () => Returned): Returned | Promise<never> {
  try {
    return call();
  } catch (error) {
    return Promise.reject(error);
  }
}
