// What the queue and the workflow engine share beyond the middleware contract, under one set of names.
import { addresses, closing, recordingLogger, uniqueName } from "@scallion/harness";
import { describe } from "vitest";
import { workDrivers } from "../src/work-drivers.ts";

export { counts, until } from "@scallion/harness";

export function onJobsAndRuns(declare) {
  for (const { name, server, define, create } of workDrivers) {
    function setUp(options = {}) {
      const [logger, place] = [recordingLogger(), { url: addresses[server], namespace: uniqueName() }];
      const twin = (more) => closing(create(place, { logger, ...options, ...more }));
      return { engine: twin(), twin, place, lines: logger.lines };
    }
    describe(name, () => declare({ name, setUp, define, Work: define("work"), Other: define("other") }));
  }
}
