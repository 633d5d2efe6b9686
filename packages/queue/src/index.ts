export * from "@scallion/kernel";
export type * from "@scallion/runtime/types";
export { defineTask, type Task } from "./contract.ts";
export type { EnqueueManyOptions, EnqueueOptions, QueueOptions } from "./options.ts";
export { createQueue, type Job, type Queue, type TaskCtx } from "./queue.ts";
