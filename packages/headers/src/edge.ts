// Request ids and trace headers, from an HTTP request through background work and on to the requests that it makes.
import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";

/** Each header, with what it must look like to be taken: they come from anyone, and end up in logs. */
const SHAPES = {
  "x-request-id": /^[\w.:/+=@-]{1,200}$/,
  traceparent: /^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}$/,
  tracestate: /^[ -~]{1,512}$/,
};

type Name = keyof typeof SHAPES;

/** Pass these to `carry`. With `@scallion/otel` on, its own trace headers take the place of the request's. */
export const requestHeaders: Readonly<Record<Name, AsyncLocalStorage<string | undefined>>> = {
  "x-request-id": new AsyncLocalStorage(),
  traceparent: new AsyncLocalStorage(),
  tracestate: new AsyncLocalStorage(),
};

/** The headers of a fetch `Request`, or of Node's `IncomingMessage`. */
export type IncomingHeaders =
  { get(name: string): string | null } | Readonly<Record<string, string | readonly string[] | undefined>>;

/** Runs `fn` with a request's id and trace headers. A request with no usable id gets a new one. */
export function takeHeaders<Result>(incoming: IncomingHeaders, fn: () => Result): Result {
  const read = (name: Name) => {
    const value: unknown = typeof incoming.get === "function" ? incoming.get(name) : Object(incoming)[name];
    return typeof value === "string" && SHAPES[name].test(value) ? value : undefined;
  };
  const traceparent = read("traceparent");
  return requestHeaders["x-request-id"].run(read("x-request-id") ?? randomUUID(), () =>
    requestHeaders.traceparent.run(traceparent, () =>
      requestHeaders.tracestate.run(traceparent && read("tracestate"), fn),
    ),
  );
}

/** The headers for a response, or for a request that is made on behalf of this one. */
export function giveHeaders(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(requestHeaders).flatMap(([name, storage]) =>
      storage.getStore() ? [[name, storage.getStore() as string]] : [],
    ),
  );
}

/** The id of the request that this code runs for, in the server or in a handler. */
export const requestId = (): string | undefined => requestHeaders["x-request-id"].getStore();
