// What a workflow run can do in the other engines.
import type { EnqueueOptions, Queue, Task } from "@scallion/queue";
import { parseOptions, record, type Sent } from "@scallion/runtime";
import type { Broker, PublishOptions, Stream } from "@scallion/streams";
import type { Crossing, Operation, Signals, WorkflowCtx } from "@scallion/workflow";

/** A call has a job of its own, so it takes nothing by which it could be another's duplicate. */
export type CallOptions<Metadata = unknown> = Omit<EnqueueOptions<Metadata>, "id" | "unique" | "debounce" | "throttle">;

/** What an app adds to the ctx of a run. */
export interface Crossings<Metadata = unknown> {
  /** Enqueues a job, once, and gives its result or throws its error. It is cancelled if this run is, or fails. */
  readonly call: <Input, Result>(
    name: string,
    task: Task<Input, unknown, unknown, Result>,
    input: NoInfer<Input>,
    options?: CallOptions<Metadata>,
  ) => Promise<Result>;
  /** Enqueues a job, once, which then goes its own way. */
  readonly enqueue: <Input>(
    name: string,
    task: Task<Input, unknown, unknown, unknown>,
    input: NoInfer<Input>,
    options?: EnqueueOptions<Metadata>,
  ) => Promise<Sent>;
  /** Publishes a message, once. */
  readonly publish: <Body>(
    name: string,
    stream: Stream<Body, unknown>,
    body: NoInfer<Body>,
    options?: PublishOptions<Metadata>,
  ) => Promise<Sent>;
}

/** The ctx of a workflow run in an app. */
export interface RunCtx<Input = unknown, Metadata = unknown, S extends Signals = Signals>
  extends WorkflowCtx<Input, Metadata, S>,
    Crossings<Metadata> {}

/** Each engine is asked for at the call, so that one that is missing is named there. */
export function crossingsTo(queue: () => Queue, broker: () => Broker): Record<keyof Crossings, Operation> {
  const enqueuing =
    (how: keyof Crossing, method: string) =>
    (run: Crossing, name: string, task: Task, input: unknown, options: unknown) => {
      const given = parseOptions(record, options, `ctx.${method}("${name}")`);
      return run[how](name, queue().inlet, (via) => queue().enqueue(task, input, { ...given, via }));
    };
  return {
    call: enqueuing("call", "call"),
    enqueue: enqueuing("send", "enqueue"),
    publish(run: Crossing, name: string, stream: Stream, body: unknown, options: unknown) {
      const given = parseOptions(record, options, `ctx.publish("${name}")`);
      return run.send(name, broker().inlet, (via) => broker().publish(stream, body, { ...given, via }));
    },
  };
}
