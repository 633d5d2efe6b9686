// Values as tools show them: plain JSON, with no password in it.
import { isDeepStrictEqual } from "node:util";
import { UsageError } from "@scallion/kernel";

/** What `toJson` makes of an error. */
export interface ErrorJson {
  readonly name: string;
  readonly message: string;
  readonly stack?: string;
  readonly code?: string | number;
  readonly cause?: unknown;
}

/** What `toJson` makes of a `T`. */
export type Json<T> = unknown extends T
  ? unknown
  : T extends Date | bigint | Uint8Array
    ? string
    : T extends Error
      ? ErrorJson
      : T extends object
        ? { [Key in keyof T]: Json<T[Key]> }
        : T;

const MASK = "***";
const IN_URL = /(:\/\/[^\s:/@]{0,256}:)[^\s/]{1,1024}@/g;
const IN_SETTING = /(pass(?:word|wd)=)(?:'[^']*'|[^\s&;"']+)/gi;
const SECRET_FIELD = /(pass(word|wd|phrase)|secret|authorization|api[-_]?key|(access|refresh)[-_]?token)$/i;

/** Masks the password of each URL and of each `password=` in the text. */
export const maskPasswords = (text: string): string =>
  text.replace(IN_URL, `$1${MASK}@`).replace(IN_SETTING, `$1${MASK}`);

/** Turns any stored value into plain JSON. Unless `reveal` is set, it masks passwords: in text, and by a field's name. */
export function toJson<T>(value: T, options?: { reveal?: boolean }): Json<T> {
  return convert(value, "", !options?.reveal) as Json<T>;
}

function convert(value: unknown, field: string, masks: boolean): unknown {
  if (typeof value === "string" || typeof value === "number") {
    if (masks && SECRET_FIELD.test(field)) return MASK;
    if (typeof value === "string") return masks ? maskPasswords(value) : value;
    return Number.isFinite(value) ? value : String(value);
  }
  if (typeof value === "bigint" || value instanceof RegExp || value instanceof URL)
    return convert(String(value), field, masks);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Date) return value.toJSON();
  if (ArrayBuffer.isView(value))
    return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64");
  if (value instanceof Map)
    return [...value].map(([key, each]) => [convert(key, "", masks), convert(each, String(key), masks)]);
  if (Array.isArray(value) || value instanceof Set)
    return Array.from(value, (each) => convert(each, field, masks) ?? null);
  const { name, message, code, stack, cause } = value as Error & { code?: unknown };
  const shown = value instanceof Error ? { name, message, code, stack, cause } : value;
  return Object.fromEntries(
    Object.entries(shown).flatMap(([key, each]) => (each === undefined ? [] : [[key, convert(each, key, masks)]])),
  );
}

/** Someone edited what `toJson` made of `original`. What they left alone gets its value back: a Date, or a password. */
export function applyEdit(edited: unknown, original: unknown): unknown {
  const result = restoreUnedited(edited, original, "");
  const masksIn = (value: unknown, masks: boolean) =>
    String(JSON.stringify(convert(value, "", masks))).split(MASK).length;
  const own = masksIn(original, false);
  if (masksIn(original, true) > own && masksIn(result, false) > own)
    throw new UsageError(
      `The edit would store ${MASK} in place of a password. Where you change such a value, write it in full`,
    );
  return result;
}

function restoreUnedited(edited: unknown, original: unknown, field: string): unknown {
  if (isDeepStrictEqual(edited, convert(original, field, true))) return original;
  if (Array.isArray(edited) && Array.isArray(original)) {
    const shown = convert(original, field, true) as unknown[];
    // Items may have moved, and one must never get the password of another.
    return edited.map((each, at) => {
      const from = isDeepStrictEqual(each, shown[at]) ? at : shown.findIndex((one) => isDeepStrictEqual(each, one));
      if (from >= 0) return original[from];
      return edited.length === original.length ? restoreUnedited(each, original[at], field) : each;
    });
  }
  if (!isPlain(edited) || !isPlain(original)) return edited;
  return Object.fromEntries(
    Object.entries(edited).map(([key, each]) => [
      key,
      Object.hasOwn(original, key) ? restoreUnedited(each, original[key], key) : each,
    ]),
  );
}

const isPlain = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
