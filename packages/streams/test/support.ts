import { addresses, closing, recordingLogger, uniqueName } from "@scallion/harness";
import { createBroker, defineStream } from "../dist/index.js";

export const Orders = defineStream("orders");
export const Invoices = defineStream("invoices");

/** A broker under a prefix of its own. `twin()` gives the same broker as another process would have it. */
export function setUp(options = {}) {
  const logger = recordingLogger();
  const prefix = uniqueName();
  const twin = (more) => closing(createBroker({ redis: addresses.redis, prefix, logger, ...options, ...more }));
  return { broker: twin(), twin, prefix, lines: logger.lines, keyOf: ({ name }) => `${prefix}:stream:{${name}}` };
}

/** Subscribes a handler that keeps what it gets. */
export function collect(broker, stream, options = {}) {
  const seen = [];
  broker.subscribe(stream, (body) => void seen.push(body), { group: "collector", ...options });
  return seen;
}
