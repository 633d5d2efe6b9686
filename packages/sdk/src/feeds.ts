// Subscriptions that feed a stream's messages to workflows.
import { createHash } from "node:crypto";
import { callback, checkContract, parseOptions } from "@scallion/runtime";
import type { MessageCtx, SubscribeOptions } from "@scallion/streams";
import type { InvokeOptions, Workflow, Workflows } from "@scallion/workflow";
import { z } from "zod";

type From<Body, Ctx, Value> = (body: Body, ctx: Ctx) => Value | Promise<Value>;
/** The body is passed on as it is only if its type fits. */
type Mapping<Key extends string, Body, Ctx, Value> = [Body] extends [Value]
  ? { [K in Key]?: From<Body, Ctx, Value> }
  : { [K in Key]: From<Body, Ctx, Value> };

type FeedOptions<Body, Ctx> = Omit<
  SubscribeOptions<never, readonly never[]>,
  "group" | "broadcast" | "ack" | "publishTo" | "middleware"
> & {
  group: string;
  /** Other messages are acknowledged and left alone. */
  filter?: From<Body, Ctx, boolean>;
};

/** Those of a subscription, and how a message becomes a start. */
export type StartFromOptions<Body, Ctx, Input, Metadata> = FeedOptions<Body, Ctx> &
  Mapping<"input", Body, Ctx, Input> & {
    /** The options of each start. By default its `id` is made from the message's. */
    start?: From<Body, Ctx, InvokeOptions<Metadata>>;
  };

/** Those of a subscription, and how a message becomes a signal. */
export type SignalFromOptions<Body, Ctx, Payload> = FeedOptions<Body, Ctx> &
  Mapping<"payload", Body, Ctx, Payload> & {
    /** The id of the run to signal. */
    run: From<Body, Ctx, string>;
  };

export interface Feed {
  handler(body: unknown, ctx: MessageCtx): Promise<void>;
  /** For `subscribe`, which checks them. */
  readonly options: object;
}

const from = <Value>() => callback<From<unknown, MessageCtx, Value>>();
const same = (body: unknown) => body;
const unwanted = z.never("expected none, since each message must reach the workflow once").optional();

const feedOptions = z.looseObject({ filter: from<boolean>().optional(), broadcast: unwanted, ack: unwanted });
const startOptions = feedOptions.extend({ input: from().optional(), start: from<InvokeOptions>().optional() });
const signalOptions = feedOptions.extend({ payload: from().optional(), run: from<string>() });

/** The same at each delivery and replay. It starts with the message's own id, so that runs sit together in an index. */
function idFor({ id, name, group }: MessageCtx): string {
  return `${id}:${createHash("sha256")
    .update(JSON.stringify([name, group]))
    .digest("hex")
    .slice(0, 16)}`;
}

export function starting(workflows: Workflows, workflow: Workflow, given: unknown): Feed {
  checkContract(workflow, "workflow", "defineWorkflow");
  const { filter, input = same, start, ...options } = parseOptions(startOptions, given, "startFrom()");
  return {
    options,
    async handler(body, ctx) {
      if (filter && !(await filter(body, ctx))) return;
      const own = await start?.(body, ctx);
      await workflows.start(workflow, await input(body, ctx), { ...own, id: own?.id ?? idFor(ctx) });
    },
  };
}

export function signalling(workflows: Workflows, workflow: Workflow, signal: string, given: unknown): Feed {
  checkContract(workflow, "workflow", "defineWorkflow");
  const { filter, payload = same, run, ...options } = parseOptions(signalOptions, given, "signalFrom()");
  return {
    options,
    async handler(body, ctx) {
      if (filter && !(await filter(body, ctx))) return;
      await workflows.run(await run(body, ctx), workflow).signal(signal, await payload(body, ctx), { id: idFor(ctx) });
    },
  };
}
