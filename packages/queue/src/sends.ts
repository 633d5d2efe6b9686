import type { Task } from "./contract.ts";
import type { Job } from "./job.ts";
import type { EnqueueManyOptions, EnqueueOptions, JobSpec } from "./options.ts";

/** The type that `result()` gives for a task. */
export type ResultOf<T> = T extends Task<unknown, unknown, unknown, infer Result> ? Result : never;

/** The ways to enqueue, each with `More` among its options. */
export interface QueueSends<Metadata, More> {
  /** Resolves once the server has the job. */
  enqueue<Input, Result>(
    task: Task<Input, unknown, unknown, Result>,
    input: NoInfer<Input>,
    options?: EnqueueOptions<Metadata> & More,
  ): Promise<Job<Result>>;
  /** Enqueues a job for each input, in order. If one is refused by a hook or a schema, none is sent. */
  enqueueMany<Input, Result>(
    task: Task<Input, unknown, unknown, Result>,
    inputs: readonly NoInfer<Input>[],
    options?: EnqueueManyOptions<Metadata> & More,
  ): Promise<Job<Result>[]>;
  /** The same for jobs that each have their own task and options, which go over those of the call. */
  enqueueMany<const List extends readonly Task[]>(
    jobs: { [Place in keyof List]: JobSpec<List[Place], Metadata> },
    options?: EnqueueManyOptions<Metadata> & More,
  ): Promise<{ -readonly [Place in keyof List]: Job<ResultOf<List[Place]>> }>;
}
