import type { Schema } from "@scallion/kernel";
import { checkName, parseOptions, schema } from "@scallion/runtime";
import { z } from "zod";

/** A task's name and types. It holds no handler code, so a producer can import it alone. */
export interface Task<
  Sent = unknown,
  Received = Sent,
  Returned = unknown,
  Result = Returned,
  Name extends string = string,
> {
  readonly kind: "task";
  readonly name: Name;
  readonly input?: Schema<Sent, Received> | undefined;
  readonly output?: Schema<Returned, Result> | undefined;
}

const taskOptions = z.strictObject({ input: schema.optional(), output: schema.optional() });

/** Senders use the input schema's input type and handlers its output type. Both schemas are optional. */
export function defineTask<
  Sent = unknown,
  Received = Sent,
  Returned = unknown,
  Result = Returned,
  Name extends string = string,
>(
  name: Name,
  schemas?: { input?: Schema<Sent, Received>; output?: Schema<Returned, Result> },
): Task<Sent, Received, Returned, Result, Name> {
  checkName("A task's name", name);
  parseOptions(taskOptions, schemas, `defineTask("${name}")`);
  return { kind: "task", name, ...schemas };
}
