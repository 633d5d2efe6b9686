import { addresses, closing, recordingLogger, uniqueName } from "@scallion/harness";
import { Redis } from "ioredis";
import { onTestFinished } from "vitest";
import { createQueue, defineTask } from "../dist/index.js";

export const Work = defineTask("work");
export const Other = defineTask("other");

/** A queue of its own. `twin()` gives the same queue as another process would have it. */
export function setUp(options = {}) {
  const logger = recordingLogger();
  const prefix = uniqueName();
  const twin = (more) => closing(createQueue({ redis: addresses.redis, prefix, logger, ...options, ...more }));
  return { queue: twin(), twin, prefix, lines: logger.lines };
}

export function connect(url = addresses.redis, options = {}) {
  const client = new Redis(url, options).on("error", () => {});
  onTestFinished(() => client.disconnect());
  return client;
}

/** The statuses that any job has. */
export async function counts(queue) {
  return Object.fromEntries(Object.entries(await queue.stats()).filter(([, count]) => count !== 0));
}
