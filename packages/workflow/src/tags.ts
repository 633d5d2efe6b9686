// Events are matched by tags, so that the store never parses a payload. A tag is a hash of the event's name alone,
// or of its name with one top-level key and that key's value.
import { createHash } from "node:crypto";

export type Scalar = string | number | bigint | boolean | null;

export function isScalar(value: unknown): value is Scalar {
  return value === null || ["string", "number", "bigint", "boolean"].includes(typeof value);
}

/** The name's own tag comes last, because a wait is looked up by its first. */
export function tagsOf(event: string, payload: unknown): string[] {
  const fields =
    typeof payload === "object" && payload !== null && !(Symbol.iterator in payload) ? Object.entries(payload) : [];
  const scalars = fields.filter(([, value]) => isScalar(value));
  return [...scalars.map(([key, value]) => tag(event, key, typeof value, String(value))), tag(event)];
}

function tag(...parts: string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("base64url").slice(0, 22);
}
