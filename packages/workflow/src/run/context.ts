import type { Ctx, Duration } from "@scallion/kernel";
import type { RetryOptions } from "@scallion/runtime";
import type { Workflow, WorkflowEvent } from "../contract.ts";
import type { StartOptions, WaitOptions } from "../options.ts";

/** One attempt at a step. */
export interface Step {
  readonly name: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** The same for every attempt at this step of this run. Pass it to whatever must happen only once. */
  readonly idempotencyKey: string;
  /** Aborted when the step times out, or when the run is aborted. */
  readonly signal: AbortSignal;
}

/** The calls whose outcomes are stored. Each has a name, unique in its run, by which a replay finds the outcome. */
export interface Operations<Metadata = unknown> {
  /** Runs `fn` until it succeeds or is out of attempts, and stores the outcome before the code after it runs. */
  readonly step: <Result>(name: string, fn: (step: Step) => Result, options?: RetryOptions) => Promise<Awaited<Result>>;
  /** Waits without holding a slot. */
  readonly sleep: (name: string, duration: Duration) => Promise<void>;
  /** Gives the earliest matching event that this run has not consumed. */
  readonly waitForEvent: <Sent, Payload>(
    name: string,
    event: WorkflowEvent<Sent, Payload>,
    options?: WaitOptions<NoInfer<Sent>>,
  ) => Promise<Payload>;
  /** Starts a child run, once, and gives its result or throws its error. Cancelling this run cancels the child. */
  readonly invokeAndWait: <Input, Result>(
    name: string,
    workflow: Workflow<Input, unknown, unknown, Result>,
    input: NoInfer<Input>,
    options?: StartOptions<Metadata>,
  ) => Promise<Result>;
}

export interface WorkflowCtx<Input = unknown, Metadata = unknown> extends Ctx, Operations<Metadata> {
  readonly kind: "workflow";
  readonly input: Input;
  readonly metadata: Metadata | undefined;
  /** The run already has a history, which the handler is about to replay. */
  readonly resumed: boolean;
  readonly createdAt: Date;
}

export const WORKFLOW_KEYS = ["resumed", "createdAt", "step", "sleep", "waitForEvent", "invokeAndWait"];
