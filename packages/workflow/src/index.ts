export * from "@scallion/kernel";
export type * from "@scallion/runtime/types";
export { defineEvent, defineWorkflow, type Workflow, type WorkflowEvent } from "./contract.ts";
export type { Emitted } from "./emitter.ts";
export type { StartManyOptions, StartOptions, WaitOptions, WorkflowsOptions } from "./options.ts";
export type { Step, WorkflowCtx } from "./run/context.ts";
export { createWorkflows, type Run, type Workflows } from "./workflows.ts";
