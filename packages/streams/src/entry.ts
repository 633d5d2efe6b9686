// A message as a stream entry: the body in `data`, and each header that is plain text in a field of its own, so
// that other languages can take part. Other headers, and the metadata, are encoded together in one more field.
import { type Headers, ValidationError } from "@scallion/kernel";
import type { Envelope, Serializer } from "@scallion/runtime";
import type { Fields } from "./store.ts";

const DATA = "data";
const ENVELOPE = "scallion:envelope";
/** Lua takes only so many arguments in one call. */
const MOST_PLAIN_HEADERS = 100;

export function toFields(
  body: string,
  { headers, metadata }: Envelope,
  serializer: Serializer,
  subject: string,
): Fields {
  const fields = [DATA, body];
  // Encoding the whole first applies the limit on headers.
  if (serializer.encodeEnvelope({ headers, metadata }, subject) === "") return fields;
  const others: Array<[string, unknown]> = [];
  for (const [name, value] of Object.entries(headers)) {
    const isPlain =
      typeof value === "string" && value.isWellFormed() && name.isWellFormed() && name !== DATA && name !== ENVELOPE;
    if (isPlain && fields.length <= 2 * MOST_PLAIN_HEADERS) fields.push(name, value);
    else others.push([name, value]);
  }
  const envelope = serializer.encodeEnvelope({ headers: Object.fromEntries(others), metadata }, subject);
  return envelope === "" ? fields : [...fields, ENVELOPE, envelope];
}

export function bodyOf(fields: Fields): string | undefined {
  for (let index = 0; index < fields.length; index += 2) if (fields[index] === DATA) return fields[index + 1];
  return undefined;
}

export function envelopeOf(fields: Fields, serializer: Serializer): Envelope {
  if (fields.length === 2 && fields[0] === DATA) return { headers: {}, metadata: undefined };
  const { [DATA]: _body, [ENVELOPE]: encoded = "", ...plain } = toRecord(fields);
  const { headers, metadata } = serializer.decodeEnvelope(encoded);
  return { headers: { ...plain, ...headers } satisfies Headers, metadata };
}

export function toRecord(fields: Fields): Record<string, string> {
  const pairs = Array.from({ length: fields.length / 2 }, (_, index) => [fields[2 * index], fields[2 * index + 1]]);
  return Object.fromEntries(pairs);
}

export function assertHasBody(fields: Fields): void {
  if (bodyOf(fields) === undefined) throw new ValidationError(`Cannot decode the entry: it has no "${DATA}" field`);
}
