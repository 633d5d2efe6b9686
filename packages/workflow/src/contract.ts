import type { Schema } from "@scallion/kernel";
import { checkName, parseOptions, schema } from "@scallion/runtime";
import { z } from "zod";

/** A workflow's name and types. It holds no handler code, so a producer can import it alone. */
export interface Workflow<Sent = unknown, Received = Sent, Returned = unknown, Result = Returned> {
  readonly kind: "workflow";
  readonly name: string;
  readonly input?: Schema<Sent, Received> | undefined;
  readonly output?: Schema<Returned, Result> | undefined;
}

/** An event's name and type. */
export interface WorkflowEvent<Sent = unknown, Received = Sent> {
  readonly kind: "event";
  readonly name: string;
  readonly payload?: Schema<Sent, Received> | undefined;
}

const workflowOptions = z.strictObject({ input: schema.optional(), output: schema.optional() });
const eventOptions = z.strictObject({ payload: schema.optional() });

/** Senders use the input schema's input type and handlers its output type. Both schemas are optional. */
export function defineWorkflow<Sent = unknown, Received = Sent, Returned = unknown, Result = Returned>(
  name: string,
  schemas?: { input?: Schema<Sent, Received>; output?: Schema<Returned, Result> },
): Workflow<Sent, Received, Returned, Result> {
  checkName("A workflow's name", name);
  parseOptions(workflowOptions, schemas, `defineWorkflow("${name}")`);
  return { kind: "workflow", name, ...schemas };
}

export function defineEvent<Sent = unknown, Received = Sent>(
  name: string,
  schemas?: { payload?: Schema<Sent, Received> },
): WorkflowEvent<Sent, Received> {
  checkName("An event's name", name);
  parseOptions(eventOptions, schemas, `defineEvent("${name}")`);
  return { kind: "event", name, ...schemas };
}
