import {
  addresses,
  closing,
  embeddedStore,
  needsServer,
  onStore,
  recordingLogger,
  uniqueName,
} from "@scallion/harness";
import postgres from "postgres";
import { onTestFinished } from "vitest";
import { createWorkflows, defineEvent, defineWorkflow } from "../dist/index.js";

export const Flow = defineWorkflow("flow");
export const Child = defineWorkflow("child");
export const Paid = defineEvent("paid");

/** An engine on a schema of its own. `twin()` gives the same engine as another process would have it. */
export function setUp({ schema = uniqueName(), ...options } = {}) {
  // On PGlite a schema is left migrated by the test before.
  if (options.migrate === false) needsServer();
  const logger = recordingLogger();
  const twin = (more) => closing(createWorkflows(onStore("postgres", { schema, logger, ...options, ...more })));
  const workflows = twin();
  /** Starts one run of `handler` beside a running worker. */
  async function launch(handler, handlerOptions) {
    await workflows.handle(Flow, handler, handlerOptions).work();
    return workflows.start(Flow, "input");
  }
  const resultOf = async (handler, handlerOptions) => (await launch(handler, handlerOptions)).result();
  return { workflows, twin, launch, resultOf, schema, lines: logger.lines };
}

export function connect(options = {}) {
  needsServer();
  const sql = postgres(addresses.postgres, { onnotice: () => {}, ...options });
  onTestFinished(() => sql.end({ timeout: 0 }));
  return sql;
}

export { counts, until } from "@scallion/harness";

export async function rowsIn(schema, table) {
  const sql = embeddedStore()?.sql ?? connect({ idle_timeout: 0.1 });
  const [{ count }] = await sql`select count(*)::int from ${sql.identifier(schema, table)}`;
  return count;
}
