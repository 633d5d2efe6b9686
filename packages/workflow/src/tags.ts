// Events and metadata are matched by tags, so that the store never parses a payload.
import { createHash } from "node:crypto";
import { isRecord, record } from "@scallion/runtime";

export type Scalar = string | number | bigint | boolean | null;

function isScalar(value: unknown): value is Scalar {
  return value === null || ["string", "number", "bigint", "boolean"].includes(typeof value);
}

/** An undefined value would drop out of the match, and a wait would take another order's event. */
export const match = record.refine(
  (fields) => Object.values(fields).every(isScalar),
  "expected only strings, numbers, booleans and null",
);

/** The same as `hash_of` in SQL. */
function tag(first: string, second: string): string {
  return createHash("sha256")
    .update(`${Buffer.byteLength(first)} ${first}${second}`)
    .digest("base64")
    .slice(0, 24);
}

/** One for each top-level scalar. */
export function fieldTags(value: unknown, scope = ""): string[] {
  const scalars = isRecord(value) ? Object.entries(value as object).filter(([, field]) => isScalar(field)) : [];
  const text = (field: Scalar) =>
    typeof field === "string" ? JSON.stringify(field) : typeof field === "bigint" ? `${field}n` : String(field);
  return scalars.map(([key, field]) => tag(scope + key, text(field)));
}

/** The name's own tag comes last, because a wait is looked up by its first. */
export function tagsOf(event: string, payload: unknown): string[] {
  return [...fieldTags(payload, `${event}\0`), tag(`${event}\0`, "")];
}
