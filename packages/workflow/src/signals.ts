import { type Schema, UsageError } from "@scallion/kernel";
import { checkName } from "@scallion/runtime";
import type { Workflow } from "./contract.ts";

/** The schema of a signal. It throws if the workflow lists its signals, and this is not among them. */
export function schemaOfSignal(workflow: Workflow | undefined, signal: string): Schema | undefined {
  checkName("A signal's name", signal);
  if (!workflow?.signals) return undefined;
  if (Object.hasOwn(workflow.signals, signal)) return workflow.signals[signal];
  throw new UsageError(
    `"${workflow.name}" has no signal "${signal}". It has: ${Object.keys(workflow.signals).join(", ")}`,
  );
}
