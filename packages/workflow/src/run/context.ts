import type { Ctx, Duration } from "@scallion/kernel";
import type { RetryOptions } from "@scallion/runtime";
import type { ReceivedBy, Signals, Workflow, WorkflowEvent } from "../contract.ts";
import type { Emitted } from "../emitter.ts";
import type { EmitOptions, InvokeManyOptions, InvokeOptions } from "../options.ts";
import type { Scalar } from "../tags.ts";

/** One attempt at a step or an undo. */
export interface Step {
  readonly name: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** The same for every attempt, until the step has been undone. Pass it to whatever must happen only once. */
  readonly idempotencyKey: string;
  /** Aborted when the step times out, or when the run is aborted or has failed. */
  readonly signal: AbortSignal;
}

/** A step's own attempts, backoff and timeout, and its undo. */
export interface StepOptions<Result> extends RetryOptions {
  /** Runs if the step has succeeded and the run is then cancelled or fails for good. It is retried as the step is. */
  undo?: (result: Result, step: Step) => unknown;
}

export interface TimeoutOption {
  /** After this long, the wait throws `WaitTimeoutError`. No limit by default. */
  timeout?: Duration;
}

export interface EventMatch<Payload = unknown> {
  /** Top-level fields of the payload, as it was emitted, that must be equal to these. */
  match?: unknown extends Payload ? Record<string, Scalar> : { [Key in keyof Payload]?: Payload[Key] & Scalar };
  /** "wait" ignores events from before this call. By default, any since the run was created counts. */
  since?: "start" | "wait";
}

/** For `ctx.waitForEvent()`. */
export interface WaitOptions<Payload> extends EventMatch<Payload>, TimeoutOption {}

declare const result: unique symbol;

/** A run that `ctx.invoke` started. */
export interface Invoked<Result = unknown> {
  readonly id: string;
  readonly duplicate: boolean;
  readonly [result]?: Result;
}

/** One of the things that `waitForAny` waits for. */
export type Alternative<S extends Signals = Signals> =
  | ({ event: WorkflowEvent } & EventMatch)
  | { signal: keyof S & string }
  | { run: Invoked | string }
  | { after: Duration }
  | { at: Date };

type ValueOf<A, S extends Signals> = A extends { event: WorkflowEvent<unknown, infer Payload> }
  ? Payload
  : A extends { signal: infer Name extends keyof S }
    ? ReceivedBy<S[Name]>
    : A extends { run: infer Run }
      ? Run extends Invoked<infer Result>
        ? Result
        : unknown
      : undefined;

export type Winner<All, S extends Signals> = {
  [Key in keyof All]: { winner: Key; value: ValueOf<All[Key], S> };
}[keyof All];

/** The calls whose outcomes are stored. Each has a name, unique in its run, by which a replay finds the outcome. */
export interface Operations<Metadata = unknown, S extends Signals = Signals> {
  /** Runs `fn` until it succeeds or is out of attempts, and stores the outcome before the code after it runs. */
  readonly step: <Result>(
    name: string,
    fn: (step: Step) => Result,
    options?: StepOptions<Awaited<Result>>,
  ) => Promise<Awaited<Result>>;
  /** Waits without holding a slot. */
  readonly sleep: (name: string, duration: Duration) => Promise<void>;
  /** As `sleep`, and it ends at once if the time has passed. */
  readonly sleepUntil: (name: string, time: Date) => Promise<void>;
  /** Gives the earliest matching event that this run has not consumed. */
  readonly waitForEvent: <Sent, Payload>(
    name: string,
    event: WorkflowEvent<Sent, Payload>,
    options?: WaitOptions<NoInfer<Sent>>,
  ) => Promise<Payload>;
  /** Gives the earliest signal of that name that this run has not consumed. */
  readonly waitForSignal: <Name extends keyof S & string>(
    name: string,
    signal: Name,
    options?: TimeoutOption,
  ) => Promise<ReceivedBy<S[Name]>>;
  /** Gives the result of any run, or throws its error. */
  readonly waitForResult: <Result>(
    name: string,
    run: Invoked<Result> | string,
    options?: TimeoutOption,
  ) => Promise<Result>;
  /** Gives the first to come, and consumes only that one. If it is a run that failed, its error is thrown. */
  readonly waitForAny: <const All extends Record<string, Alternative<S>>>(
    name: string,
    alternatives: All,
  ) => Promise<Winner<All, S>>;
  /** Starts a run, once, which then goes its own way. */
  readonly invoke: <Input, Result>(
    name: string,
    workflow: Workflow<Input, unknown, unknown, Result>,
    input: NoInfer<Input>,
    options?: InvokeOptions<Metadata>,
  ) => Promise<Invoked<Result>>;
  /** Starts a child run, once, and gives its result or throws its error. It is cancelled if this run is, or fails. */
  readonly invokeAndWait: <Input, Result>(
    name: string,
    workflow: Workflow<Input, unknown, unknown, Result>,
    input: NoInfer<Input>,
    options?: InvokeOptions<Metadata>,
  ) => Promise<Result>;
  /** Starts a child for each input, and resumes once, when all have ended. It throws the first failure unless `settled`. */
  readonly invokeManyAndWait: <Input, Result, const Settled extends boolean = false>(
    name: string,
    workflow: Workflow<Input, unknown, unknown, Result>,
    inputs: readonly NoInfer<Input>[],
    options?: InvokeManyOptions<Metadata> & { settled?: Settled },
  ) => Promise<Settled extends true ? PromiseSettledResult<Result>[] : Result[]>;
  /** Emits an event, once. */
  readonly emit: <Payload>(
    name: string,
    event: WorkflowEvent<Payload, unknown>,
    payload: NoInfer<Payload>,
    options?: Omit<EmitOptions<Metadata>, "tx">,
  ) => Promise<Emitted>;
  /** Publishes a value for `run.state()` and `run.follow()`. A resume does not take it back to an earlier one. */
  readonly setState: (state: unknown) => void;
  /** A safe point to stop: if the worker is shutting down, the run is handed back here, with its steps all stored. */
  readonly checkpoint: () => Promise<void>;
}

/** What a workflow's handler and middleware get. */
export interface WorkflowCtx<Input = unknown, Metadata = unknown, S extends Signals = Signals>
  extends Ctx,
    Operations<Metadata, S> {
  readonly kind: "workflow";
  readonly input: Input;
  readonly metadata: Metadata | undefined;
  /** The run already has a history, which the handler is about to replay. */
  readonly resumed: boolean;
  /** The handler is replayed only to run its undos. */
  readonly undoing: boolean;
  /** When the run was started. It is the same at every resume. */
  readonly createdAt: Date;
}

export const WORKFLOW_KEYS = [
  ...["resumed", "undoing", "createdAt", "step", "sleep", "sleepUntil", "emit", "setState", "checkpoint"],
  ...["waitForEvent", "waitForSignal", "waitForResult", "waitForAny", "invoke", "invokeAndWait", "invokeManyAndWait"],
];
