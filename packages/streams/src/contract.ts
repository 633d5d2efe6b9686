import type { Schema } from "@scallion/kernel";
import { checkName, parseOptions, schema } from "@scallion/runtime";
import { z } from "zod";

/** A stream's name and type. It holds no handler code, so a producer can import it alone. */
export interface Stream<Sent = unknown, Received = Sent> {
  readonly kind: "stream";
  readonly name: string;
  readonly body?: Schema<Sent, Received> | undefined;
}

const streamOptions = z.strictObject({ body: schema.optional() });

/** Publishers use the schema's input type and subscribers its output type. The schema is optional. */
export function defineStream<Sent = unknown, Received = Sent>(
  name: string,
  schemas?: { body?: Schema<Sent, Received> },
): Stream<Sent, Received> {
  checkName("A stream's name", name);
  parseOptions(streamOptions, schemas, `defineStream("${name}")`);
  return { kind: "stream", name, ...schemas };
}
