import type { Schema as StandardSchema } from "@scallion/kernel";
import { Schema } from "effect";

/** An Effect Schema for a contract's input: senders give its encoded side, and handlers get the decoded one. */
export function schema<Type, Encoded>(codec: Schema.Codec<Type, Encoded>): StandardSchema<Encoded, Type> {
  return Schema.toStandardSchemaV1(codec);
}
