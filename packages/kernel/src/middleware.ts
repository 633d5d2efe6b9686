import type { Ctx } from "./context.ts";
import type { Plugin } from "./plugin.ts";

declare const adds: unique symbol;

/** At run time, the inner result itself. Its type remembers the keys that were given to `next`. */
export interface Passed<Adds> {
  readonly [adds]: Adds;
}

/** Runs the rest of the chain, once, and gives its result. `keys` are merged onto ctx. */
export interface Next {
  (): Promise<Passed<object>>;
  <Adds extends object>(keys: Adds): Promise<Passed<Adds>>;
}

/**
 * A middleware that declares the ctx keys that it needs and adds. Declare one to share it between engines, or
 * when it adds keys and also replaces the result, so that they cannot be inferred.
 */
export type Middleware<Needs extends object = object, Adds extends object = object> = ((
  ctx: Ctx & Needs,
  next: keyof Adds extends never ? Next : (keys: Adds) => Promise<Passed<Adds>>,
) => unknown) & { readonly [adds]?: Adds };

/** What `.use` takes, on an engine whose ctx is `C`. */
export type Extension<C = Ctx> = ((ctx: C, next: Next) => unknown) | Plugin<C>;

/** What a `middleware: [...]` list takes. It admits one that needs more than `C`; `InOrder` then checks that. */
export type Listed<C> = Extension<C> | CallableFunction;

type Found<R> = R extends Passed<infer Adds> ? Adds : never;
/** Only the keys that every branch adds. */
type Common<Adds> = [Adds] extends [never] ? object : Pick<Adds, Exclude<keyof Adds, Exclude<keyof Ctx, "logger">>>;

/** The ctx keys that a middleware or plugin adds. */
export type AddsOf<M> = typeof adds extends keyof M
  ? NonNullable<M[typeof adds & keyof M]>
  : M extends (...args: never[]) => infer R
    ? Common<Found<Awaited<R>>>
    : M extends { aroundAttempt: infer Hook }
      ? AddsOf<Hook>
      : object;

type Flat<T> = { [K in keyof T]: T[K] } & {};

/** The added keys once `M` has run: a key that is added twice has its later type. */
export type With<Added, M> = Flat<Omit<Added, keyof AddsOf<M>> & AddsOf<M>>;

export type WithAll<Added, List> = List extends readonly [infer First, ...infer Rest]
  ? WithAll<With<Added, First>, Rest>
  : Added;

type NeedsOf<M> = M extends (ctx: infer Needs, next: never) => unknown
  ? Needs
  : M extends { aroundAttempt: infer Hook }
    ? NeedsOf<Hook>
    : unknown;

/** Resolves to an error message if a middleware in the list needs a key that nothing before it adds. */
export type InOrder<C, List> = List extends readonly [infer First, ...infer Rest]
  ? C extends NeedsOf<First>
    ? InOrder<C & AddsOf<First>, Rest>
    : { "a middleware needs ctx keys that nothing before it adds": Exclude<keyof NeedsOf<First>, keyof C> }
  : unknown;
