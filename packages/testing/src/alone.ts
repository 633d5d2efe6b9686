// One handler or one middleware, in an app that has nothing else.
import { type Ctx, type Extension, type Kind, type Outcome, type Plugin, UsageError } from "@scallion/kernel";
import type { AddsOf, Listed } from "@scallion/kernel/engine";
import { callback, engineOptions, parseOptions, type SendOptions, sendOptions } from "@scallion/runtime";
import {
  createApp,
  defineStream,
  defineTask,
  defineWorkflow,
  type MessageCtx,
  type RunCtx,
  type Stream,
  type Task,
  type TaskCtx,
  type Workflow,
} from "@scallion/sdk";
import { z } from "zod";
import { testApp } from "./test-app.ts";

export interface AloneOptions extends SendOptions {
  /** Keys for ctx, such as those that the app's own `context` and middleware would add. */
  context?: object;
}

export interface RunHandlerOptions extends AloneOptions {
  /** Runs around the handler, first outermost. */
  middleware?: readonly Listed<Ctx>[];
}

export interface RunMiddlewareOptions extends AloneOptions {
  /** The engine that it runs on. Default "task". */
  kind?: Kind;
  input?: unknown;
  /** What `next()` leads to. By default it does nothing. */
  handler?: (input: unknown, ctx: Ctx) => unknown;
}

/** How one attempt through a middleware went. */
export interface MiddlewareRun<C = Ctx> {
  readonly outcome: Outcome;
  /** What the middleware left as the result. */
  readonly result: unknown;
  readonly error: unknown;
  /** Whether it let the handler run. */
  readonly handled: boolean;
  /** With the keys that it added. */
  readonly ctx: C;
}

const aloneOptions = sendOptions.extend(engineOptions.pick({ context: true }).shape);
const runHandlerOptions = aloneOptions.extend(engineOptions.pick({ middleware: true }).shape);
const runMiddlewareOptions = aloneOptions.extend({
  kind: z.enum(["task", "workflow", "message"]).default("task"),
  input: z.unknown().optional(),
  handler: callback<(input: unknown, ctx: Ctx) => unknown>().optional(),
});
const CONTRACTS = { task: defineTask("alone"), workflow: defineWorkflow("alone"), message: defineStream("alone") };

/** Makes one attempt, and gives its result or throws its error. A workflow's sleeps and backoffs take no time. */
export function runHandler<Sent, Input, Result, C = TaskCtx<Input>>(
  task: Task<Sent, Input, unknown, Result>,
  handler: (input: Input, ctx: C) => unknown,
  input: NoInfer<Sent>,
  options?: RunHandlerOptions,
): Promise<Result>;
export function runHandler<Sent, Input, Result, C = RunCtx<Input>>(
  workflow: Workflow<Sent, Input, unknown, Result>,
  handler: (input: Input, ctx: C) => unknown,
  input: NoInfer<Sent>,
  options?: RunHandlerOptions,
): Promise<Result>;
export function runHandler<Sent, Body, Returned, C = MessageCtx<Body>>(
  stream: Stream<Sent, Body>,
  handler: (body: Body, ctx: C) => Returned,
  body: NoInfer<Sent>,
  options?: RunHandlerOptions,
): Promise<Awaited<Returned>>;
export async function runHandler(
  contract: Task | Workflow | Stream,
  handler: (input: never, ctx: never) => unknown,
  input: unknown,
  options?: RunHandlerOptions,
): Promise<unknown> {
  if (!["task", "workflow", "stream"].includes(contract?.kind))
    throw new UsageError("runHandler() takes a task, a workflow or a stream");
  const settings = parseOptions(runHandlerOptions, options, "runHandler()");
  const { outcome, result, error } = await runAlone(contract, handler, input, settings);
  if (outcome === "completed") return result;
  throw error;
}

/** Takes one attempt through a middleware or plugin, and tells how that went. */
export async function runMiddleware<M extends Listed<Ctx> | Extension<MessageCtx>>(
  middleware: M,
  options?: RunMiddlewareOptions,
): Promise<MiddlewareRun<Ctx & AddsOf<M>>> {
  const { kind, input, handler, ...settings } = parseOptions(runMiddlewareOptions, options, "runMiddleware()");
  let handled = false;
  const watched = (given: unknown, ctx: Ctx) => {
    handled = true;
    return handler?.(given, ctx);
  };
  const run = await runAlone(CONTRACTS[kind], watched, input, { ...settings, middleware: [middleware] });
  return { ...run, handled } as MiddlewareRun<Ctx & AddsOf<M>>;
}

async function runAlone(
  contract: Task | Workflow | Stream,
  handler: (input: never, ctx: never) => unknown,
  input: unknown,
  { context, middleware, ...send }: z.output<typeof runHandlerOptions>,
): Promise<Omit<MiddlewareRun, "handled">> {
  let result: unknown;
  let last: { ctx: Ctx; error: unknown } | undefined;
  const witness: Plugin = {
    aroundAttempt: async (_ctx, next) => {
      result = await next();
    },
    // The caller gets the failure, so it need not be logged.
    onError() {},
    afterProcessed(ctx, error) {
      last = { ctx, error };
    },
  };

  await using test = await testApp(({ queue, broker, workflows }) => {
    const store = { task: { queue }, stream: { broker }, workflow: { queue, broker, workflows } }[contract.kind];
    const app = createApp({ store, context, middleware: [witness, ...(middleware as Plugin[])] });
    return contract.kind === "stream"
      ? app.subscribe(contract, handler as never, { attempts: 1, group: "alone" })
      : app.handle(contract as Task, handler as never, { attempts: 1 });
  });

  if (contract.kind === "stream") {
    await test.app.publish(contract, input, send);
    await test.settle();
  } else {
    const work = await (contract.kind === "task"
      ? test.app.enqueue(contract, input, send)
      : test.app.start(contract, input, send));
    result = await test.finish(work).catch((error) => {
      // The stored error is a copy, and `last` has the very one that was thrown.
      if (last?.ctx.outcome === undefined || last.ctx.outcome === "suspended") throw error;
    });
  }
  const { ctx, error } = last as NonNullable<typeof last>;
  return { outcome: ctx.outcome as Outcome, result: ctx.outcome === "completed" ? result : undefined, error, ctx };
}
