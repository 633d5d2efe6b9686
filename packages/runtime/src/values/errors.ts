import * as kernel from "@scallion/kernel";

/** An error as plain data. `base` is the known class that it came from, so that `instanceof` still holds. */
export interface FlatError {
  name: string;
  message: string;
  base?: string;
  code?: string | number;
  stack?: string;
  cause?: unknown;
  /** Set when `cause` is itself a flat error. */
  chained?: true;
}

/** Subclasses come before their parents. */
const BASES: Record<string, { prototype: Error } & (abstract new (...args: never[]) => Error)> = {
  ValidationError: kernel.ValidationError,
  PermanentError: kernel.PermanentError,
  TimeoutError: kernel.TimeoutError,
  CancelledError: kernel.CancelledError,
  CrashedError: kernel.CrashedError,
  ExpiredError: kernel.ExpiredError,
  WaitTimeoutError: kernel.WaitTimeoutError,
  NotFoundError: kernel.NotFoundError,
  SendUncertainError: kernel.SendUncertainError,
  StoreError: kernel.StoreError,
  UsageError: kernel.UsageError,
  TypeError,
  RangeError,
  SyntaxError,
  ReferenceError,
};

const LONGEST_TEXT = 32_768;
const DEEPEST_CAUSE = 8;
const clip = (text: unknown) => String(text).slice(0, LONGEST_TEXT);

/** Keeps name, message, code, stack and cause. Other fields, where clients put requests and secrets, are left. */
export function flattenError(thrown: unknown, depth = 0): FlatError {
  const error = Object(thrown) as Partial<Error & { code: unknown }>;
  const message = error.message ?? (error === thrown ? "An object that is not an Error was thrown" : thrown);
  const flat: FlatError = { name: clip(error.name ?? "Error"), message: clip(message) };
  const base = Object.entries(BASES).find(([, type]) => thrown instanceof type);
  if (base) flat.base = base[0];
  if (typeof error.code === "string" || typeof error.code === "number") flat.code = error.code;
  if (typeof error.stack === "string") flat.stack = clip(error.stack);
  if (!(error.cause instanceof Error)) {
    if (error.cause !== undefined) flat.cause = error.cause;
  } else if (depth < DEEPEST_CAUSE) Object.assign(flat, { cause: flattenError(error.cause, depth + 1), chained: true });
  return flat;
}

export function reviveError(flat: FlatError): Error {
  const cause = flat.chained ? reviveError(flat.cause as FlatError) : flat.cause;
  const error = new Error(flat.message, cause === undefined ? undefined : { cause });
  if (flat.base && Object.hasOwn(BASES, flat.base)) Object.setPrototypeOf(error, BASES[flat.base]?.prototype ?? null);
  Object.defineProperty(error, "name", { value: flat.name, writable: true, configurable: true });
  error.stack = flat.stack ?? `${flat.name}: ${flat.message}`;
  return flat.code === undefined ? error : Object.assign(error, { code: flat.code });
}

/** The same chain of errors, without a final cause that is not one. */
export function withoutForeignCause({ cause, ...flat }: FlatError): FlatError {
  return flat.chained ? { ...flat, cause: withoutForeignCause(cause as FlatError) } : flat;
}
