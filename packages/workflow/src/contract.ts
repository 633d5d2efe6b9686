import type { Schema } from "@scallion/kernel";
import { checkName, parseOptions, schema, storable } from "@scallion/runtime";
import { z } from "zod";
import { DEFAULT_QUEUE } from "./default-queue.ts";

/** The payload's schema for each signal, by name. */
export type Signals = Readonly<Record<string, Schema>>;

/** What a sender gives for a schema. */
export type SentBy<S> = S extends Schema<infer Sent, unknown> ? Sent : unknown;
/** What a handler gets from a schema. */
export type ReceivedBy<S> = S extends Schema<unknown, infer Received> ? Received : unknown;

/** A workflow's name and types. It holds no handler code, so a producer can import it alone. */
export interface Workflow<
  Sent = unknown,
  Received = Sent,
  Returned = unknown,
  Result = Returned,
  S extends Signals = Signals,
> {
  readonly kind: "workflow";
  readonly name: string;
  readonly queue: string;
  readonly input?: Schema<Sent, Received> | undefined;
  readonly output?: Schema<Returned, Result> | undefined;
  readonly signals?: S | undefined;
}

/** An event's name and type. */
export interface WorkflowEvent<Sent = unknown, Received = Sent> {
  readonly kind: "event";
  readonly name: string;
  readonly payload?: Schema<Sent, Received> | undefined;
}

const workflowDefinition = z.strictObject({
  input: schema.optional(),
  output: schema.optional(),
  signals: z.record(storable, schema).optional(),
  queue: storable.default(DEFAULT_QUEUE),
});
const eventDefinition = z.strictObject({ payload: schema.optional() });

/** Senders use the input schema's input type and handlers its output type. Every schema is optional. */
export function defineWorkflow<
  Sent = unknown,
  Received = Sent,
  Returned = unknown,
  Result = Returned,
  S extends Signals = Signals,
>(
  name: string,
  options?: {
    input?: Schema<Sent, Received>;
    output?: Schema<Returned, Result>;
    /** If this is given, no other signal can be sent or waited for. */
    signals?: S;
    /** Each named queue has slots and limits of its own, and a worker can pick among them. Default "default". */
    queue?: string;
  },
): Workflow<Sent, Received, Returned, Result, S> {
  checkName("A workflow's name", name);
  const { queue } = parseOptions(workflowDefinition, options, `defineWorkflow("${name}")`);
  return { kind: "workflow", name, ...options, queue };
}

/** An event is for every run that waits for it, and every workflow that it triggers. Its schema is optional. */
export function defineEvent<Sent = unknown, Received = Sent>(
  name: string,
  schemas?: { payload?: Schema<Sent, Received> },
): WorkflowEvent<Sent, Received> {
  checkName("An event's name", name);
  parseOptions(eventDefinition, schemas, `defineEvent("${name}")`);
  return { kind: "event", name, ...schemas };
}
