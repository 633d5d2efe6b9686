export * from "@scallion/kernel";
export {
  defineTask,
  type EnqueueOptions,
  isolated,
  type Job,
  type JobInfo,
  type Queue,
  type Task,
  type TaskCtx,
  type TaskOptions,
} from "@scallion/queue";
export type * from "@scallion/runtime/types";
export {
  AckMessage,
  type Broker,
  defineStream,
  idempotent,
  type MessageCtx,
  type MessageInfo,
  NackMessage,
  type Published,
  type PublishOptions,
  RejectMessage,
  type Stream,
  type SubscribeOptions,
  type TrackedMessage,
} from "@scallion/streams";
export {
  defineEvent,
  defineWorkflow,
  type Run,
  type RunInfo,
  type StartOptions,
  type Step,
  type StepOptions,
  type StepRecord,
  type Transaction,
  type Workflow,
  type WorkflowCtx,
  type WorkflowEvent,
  type WorkflowOptions,
  type Workflows,
} from "@scallion/workflow";
export { type App, createApp } from "./app.ts";
export type { Client } from "./client.ts";
export type { CallOptions, Crossings, RunCtx } from "./crossings.ts";
export type { SignalFromOptions, StartFromOptions } from "./feeds.ts";
export type { InspectOptions, WorkTree } from "./inspect.ts";
export type { AppCtx, AppOptions, AppStore } from "./options.ts";
