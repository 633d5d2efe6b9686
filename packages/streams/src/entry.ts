// A message as a stream entry: the body in `data`, and each header that is plain text in a field of its own, so
// that other languages can take part. Other headers, and the metadata, are encoded together in one more field.
// With a codec the body has what fields that gives it, and all the headers are encoded.
import { isUtf8 } from "node:buffer";
import { type Headers, ValidationError } from "@scallion/kernel";
import type { Envelope, Serializer } from "@scallion/runtime";
import type { EntryCodec, RawMessage } from "./contract.ts";
import type { Fields } from "./store.ts";

export const DATA = "data";
const OURS = "scallion:";
const ENVELOPE = `${OURS}envelope`;
const KEY = `${OURS}key`;
/** Lua takes only so many arguments in one call. */
const MOST_PLAIN_HEADERS = 100;
const MOST_FIELDS = 1000;

/** What is published. `body` is `input` as the engine encodes it. */
export interface Contents extends Envelope {
  readonly input: unknown;
  readonly body: string;
  readonly key: string | undefined;
}

export function toFields(
  { input, body, key, headers, metadata }: Contents,
  codec: EntryCodec | undefined,
  serializer: Serializer,
  name: string,
): Fields {
  const fields = codec ? encodeWith(codec, input, name) : [DATA, body];
  const subject = `the headers of "${name}"`;
  if (key !== undefined) fields.push(KEY, key);
  // Encoding the whole first applies the limit on headers.
  if (serializer.encodeEnvelope({ headers, metadata }, subject) === "") return fields;
  const others: Array<[string, unknown]> = [];
  for (const [header, value] of Object.entries(headers)) {
    const isPlain =
      typeof value === "string" &&
      value.isWellFormed() &&
      header.isWellFormed() &&
      header !== DATA &&
      !header.startsWith(OURS);
    if (isPlain && !codec && fields.length <= 2 * MOST_PLAIN_HEADERS) fields.push(header, value);
    else others.push([header, value]);
  }
  const envelope = serializer.encodeEnvelope({ headers: Object.fromEntries(others), metadata }, subject);
  return envelope === "" ? fields : [...fields, ENVELOPE, envelope];
}

function encodeWith(codec: EntryCodec, input: unknown, name: string): Array<string | Buffer> {
  const pairs = Object.entries(codec.encode(input) ?? {});
  const fits = (value: unknown) => value instanceof Uint8Array || (typeof value === "string" && value.isWellFormed());
  if (pairs.length === 0 || pairs.length > MOST_FIELDS || !pairs.flat().every(fits)) {
    throw new ValidationError(
      `The codec of "${name}" must give 1 to ${MOST_FIELDS} fields, each of them text or bytes`,
    );
  }
  return pairs.flat().map((part) => (typeof part === "string" ? part : Buffer.from(part)));
}

function find(fields: Fields, name: string): string | Buffer | undefined {
  for (let index = 0; index < fields.length; index += 2) if (fields[index] === name) return fields[index + 1];
  return undefined;
}

export const keyOf = (fields: Fields): string | undefined => find(fields, KEY)?.toString();

export function bodyOf(
  id: string,
  fields: Fields,
  codec: EntryCodec | undefined,
  serializer: Serializer,
  name: string,
): unknown {
  if (codec) {
    try {
      return codec.decode(new Raw(id, fields));
    } catch (error) {
      // Only the name: a parser's message quotes what it was reading.
      throw new ValidationError(`The codec of "${name}" cannot decode the entry (${Object(error).name})`);
    }
  }
  const data = find(fields, DATA);
  if (typeof data === "string") return serializer.decode(data, `the input of "${name}"`);
  throw new ValidationError(
    `Cannot decode the entry: ${data ? `its "${DATA}" field is not UTF-8` : `it has no "${DATA}" field`}`,
  );
}

export function envelopeOf(fields: Fields, codec: EntryCodec | undefined, serializer: Serializer): Envelope {
  let plain: Headers = {};
  let encoded: string | Buffer = "";
  for (let index = 0; index < fields.length; index += 2) {
    const [name, value] = [fields[index] as string | Buffer, fields[index + 1] as string | Buffer];
    if (name === ENVELOPE) encoded = value;
    else if (codec || name === DATA || name === KEY) continue;
    // To assign this one would set the prototype.
    else if (name === "__proto__") plain = { ...plain, [name]: value };
    else plain[name.toString()] = value;
  }
  if (encoded === "") return { headers: plain, metadata: undefined };
  const { headers, metadata } = serializer.decodeEnvelope(encoded.toString());
  return { headers: { ...plain, ...headers }, metadata };
}

export class Raw implements RawMessage {
  readonly id: string;
  readonly #fields: Fields;

  constructor(id: string, fields: Fields) {
    this.id = id;
    this.#fields = fields;
  }

  get fields(): Record<string, string> {
    return Object.fromEntries(
      this.#pairs.flatMap(([name, value]) =>
        typeof value === "string" || isUtf8(value) ? [[name, value.toString()]] : [],
      ),
    );
  }

  get bytes(): Record<string, Buffer> {
    return Object.fromEntries(this.#pairs.map(([name, value]) => [name, Buffer.from(value)]));
  }

  get #pairs(): Array<[string, string | Buffer]> {
    const fields = this.#fields;
    return Array.from({ length: fields.length / 2 }, (_, index) => [
      String(fields[2 * index]),
      fields[2 * index + 1] as string | Buffer,
    ]);
  }
}
