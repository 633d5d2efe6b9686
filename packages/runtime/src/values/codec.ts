import * as devalue from "devalue";
import { type FlatError, flattenError, reviveError } from "./errors.ts";

/** Turns values into text and back. A replacement must be the same on every sender and worker. */
export interface Codec {
  encode(value: unknown): string;
  decode(text: string): unknown;
}

/** Starts a value that JSON cannot hold. No JSON text starts with it. */
const RICH = "~";
const LONE_SURROGATE = /\p{Surrogate}/gu;

const reducers = {
  Error: (value: unknown) => value instanceof Error && flattenError(value),
  // In a list, because devalue skips a reducer that gives an empty string.
  Buffer: (value: unknown) => Buffer.isBuffer(value) && [value.toString("base64")],
};

const revivers = {
  Error: (flat: FlatError) => reviveError(flat),
  Buffer: ([base64]: [string]) => Buffer.from(base64, "base64"),
};

/** Stored text is always well-formed and free of control characters, so any store can hold it. */
export function encodeValue(value: unknown, isPlainJson: boolean): string {
  if (isPlainJson) return JSON.stringify(value);
  if (value === undefined) return "";
  const text = devalue.stringify(value, reducers);
  return RICH + text.replace(LONE_SURROGATE, (half) => `\\u${half.charCodeAt(0).toString(16)}`);
}

export function decodeValue(text: string): unknown {
  if (text === "") return undefined;
  return text.startsWith(RICH) ? devalue.parse(text.slice(RICH.length), revivers) : JSON.parse(text);
}
