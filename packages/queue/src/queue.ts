import { type Extension, type Plugin, UsageError } from "@scallion/kernel";
import type { InOrder, Listed, With, WithAll } from "@scallion/kernel/engine";
import { Link } from "@scallion/redis";
import {
  type BatchHandler,
  type BatchOptions,
  batchHandlerOptions,
  batchSupply,
  checkContract,
  checkName,
  type GlobalRule,
  type Handler,
  type Item,
  limitedHandlerOptions,
  manyOptions,
  type Opened,
  oneOptions,
  type Page,
  parseOptions,
  type Registry,
  type Route,
  rulesOf,
  type ScheduleOptions,
  storable,
  WorkEngine,
  type WorkSettings,
} from "@scallion/runtime";
import { z } from "zod";
import type { Task } from "./contract.ts";
import { JobExecution, TASK_KEYS, type TaskCtx } from "./execution.ts";
import { Job, type JobInfo, openJob } from "./job.ts";
import { type ListOptions, listJobs, type PurgeOptions, purgeJobs } from "./listing.ts";
import {
  type EnqueueManyOptions,
  type EnqueueOptions,
  type JobSpec,
  type QueueOptions,
  type QueueSettings,
  queueOptions,
  type TaskOptions,
} from "./options.ts";
import { RedisQueueStore } from "./redis/store.ts";
import type { QueueStore } from "./store.ts";

type Named<Tasks extends Task, Name> = Tasks extends unknown ? (Name extends Tasks["name"] ? Tasks : never) : never;
type InputOf<T> = T extends Task<infer Input, unknown, unknown, unknown> ? Input : never;
type ResultOf<T> = T extends Task<unknown, unknown, unknown, infer Result> ? Result : never;
type SendArgs<Input, Options> = undefined extends Input
  ? [input?: Input, options?: Options]
  : [input: Input, options?: Options];

const pauseOptions = z.strictObject({ key: storable.exactOptional() });

/** A task queue. `Added` is what its `context` and middleware add to ctx. */
export class Queue<Added = object, Metadata = unknown, Tasks extends Task = Task> extends WorkEngine<
  TaskCtx<unknown, Metadata> & Added,
  QueueStore,
  Job
> {
  readonly name: string;
  readonly #limits: GlobalRule;
  readonly #tasks: ReadonlyMap<string, Task> | undefined;
  readonly #registry: Registry<JobInfo> = this.registry((id) => this.store.info(id), openJob);
  /** Those that take one job at a time, which share a lane. */
  readonly #handlers = new Map<string, Handler>();

  constructor(settings: QueueSettings) {
    const traits = { kind: "task", onAbort: "reject", ctxKeys: TASK_KEYS, concurrency: 10 } as const;
    super(
      traits,
      settings,
      (courier, logger) => new RedisQueueStore(new Link(settings.redis, courier, logger), settings),
    );
    checkName("A queue's name", settings.name, this.limits.name);
    this.name = settings.name;
    this.#limits = { globalConcurrency: settings.globalConcurrency, rate: settings.rate };
    this.#tasks = settings.tasks && new Map(settings.tasks.map((task) => [task.name, task]));
    for (const { name, input } of settings.tasks ?? []) this.sender.learn(name, input);
    this.addSupply({ open: (work) => this.#open(this.#handlers, work) });
    for (const extension of settings.middleware) this.install(extension);
  }

  /** Adds a middleware or plugin around every handler, and gives this same queue with a wider type. */
  use<M extends Extension<TaskCtx<unknown, Metadata> & Added>>(extension: M): Queue<With<Added, M>, Metadata, Tasks> {
    this.install(extension);
    return this as never;
  }

  handle<Input, Returned, const List extends readonly Listed<TaskCtx<unknown, Metadata> & Added>[]>(
    task: Task<unknown, Input, Returned, unknown>,
    handler: (
      input: Input,
      ctx: TaskCtx<Input, Metadata> & WithAll<Added, List>,
    ) => NoInfer<Returned | Promise<Returned>>,
    options?: TaskOptions<List & InOrder<TaskCtx<unknown, Metadata> & Added, List>>,
  ): this {
    const settings = parseOptions(limitedHandlerOptions, options, `handle("${task?.name}")`);
    const added = this.addHandler(task, handler, settings);
    this.#handlers.set(task.name, added);
    return this;
  }

  /** Hands jobs over several at a time. A batch gets neither `context` nor per-attempt middleware. */
  handleBatch<Input, Returned>(
    task: Task<unknown, Input, Returned, unknown>,
    handler: BatchHandler<Input, NoInfer<Returned>>,
    options?: TaskOptions<readonly Plugin[]> & BatchOptions,
  ): this {
    const settings = parseOptions(batchHandlerOptions, options, `handleBatch("${task?.name}")`);
    const { route, rule } = this.addHandler(task, handler, settings);
    this.addSupply(
      batchSupply(route, settings, (route, work) => this.#open(new Map([[task.name, { route, rule }]]), work)),
    );
    return this;
  }

  /** Resolves once the server has the job. */
  async enqueue<Input, Result>(
    task: Task<Input, unknown, unknown, Result>,
    input: NoInfer<Input>,
    options?: EnqueueOptions<Metadata>,
  ): Promise<Job<Result>> {
    const settings = options === undefined ? {} : parseOptions(oneOptions, options, "enqueue()");
    const [job] = await this.intake.send([this.intake.draft(this.order(task, settings), input)]);
    return job as Job<Result>;
  }

  /** Enqueues a job for each input, in order. If one is refused by a hook or a schema, none is sent. */
  enqueueMany<Input, Result>(
    task: Task<Input, unknown, unknown, Result>,
    inputs: readonly NoInfer<Input>[],
    options?: EnqueueManyOptions<Metadata>,
  ): Promise<Job<Result>[]>;
  /** The same for jobs that each have their own task and options, which go over those of the call. */
  enqueueMany<const List extends readonly Task[]>(
    jobs: { [Place in keyof List]: JobSpec<List[Place], Metadata> },
    options?: EnqueueManyOptions<Metadata>,
  ): Promise<{ -readonly [Place in keyof List]: Job<ResultOf<List[Place]>> }>;
  async enqueueMany(first: unknown, second?: unknown, third?: unknown): Promise<unknown> {
    const settings = parseOptions(manyOptions, Array.isArray(first) ? second : third, "enqueueMany()");
    return this.intake.send(this.draftMany("enqueueMany()", first, second, settings));
  }

  /** Enqueues by name. The input is checked here if the task is among the queue's `tasks`, or has a handler in it. */
  async send<Name extends Tasks["name"]>(
    name: Name,
    ...[input, options]: SendArgs<InputOf<Named<Tasks, Name>>, EnqueueOptions<Metadata>>
  ): Promise<Job<ResultOf<Named<Tasks, Name>>>> {
    if (this.#tasks?.has(name) === false) throw new UsageError(`"${name}" is not among the tasks of this queue`);
    return this.enqueue({ kind: "task", name }, input, options);
  }

  /** Adds a schedule, or replaces the one with this name. Any number of processes may do so. */
  async schedule<Input>(
    name: string,
    task: Task<Input, unknown, unknown, unknown>,
    options: ScheduleOptions<NoInfer<Input>, Metadata>,
  ): Promise<void> {
    await this.scheduler.put(name, this.order(task, {}), options);
  }

  /** A handle on a job that was enqueued elsewhere. */
  job<Result = unknown>(id: string): Job<Result> {
    checkName("An id", id);
    return new Job(this.#registry, id, false);
  }

  /** A page of jobs, status by status. Those that have ended come newest first. */
  async list(options?: ListOptions): Promise<Page<JobInfo>> {
    const { items, cursor } = await listJobs(this.store, options);
    return { items: items.map((job) => openJob(job, this.serializer)), cursor };
  }

  /** Deletes the jobs that match, and gives how many. */
  purge(options: PurgeOptions): Promise<number> {
    return purgeJobs(this.store, options);
  }

  /** No worker claims from the queue, or the key, until it is resumed. Gives false if it was paused already. */
  async pause(options?: { key?: string }): Promise<boolean> {
    return this.store.setPaused(parseOptions(pauseOptions, options, "pause()").key, true);
  }

  /** Gives false if it was not paused. Resuming the queue leaves paused keys as they are. */
  async resume(options?: { key?: string }): Promise<boolean> {
    return this.store.setPaused(parseOptions(pauseOptions, options, "resume()").key, false);
  }

  /** What is paused. */
  async paused(): Promise<{ queue: boolean; keys: string[] }> {
    const paused = await this.store.paused();
    return { queue: paused.includes(""), keys: paused.filter(Boolean).sort() };
  }

  protected receipt(id: string, duplicate: boolean): Job {
    return new Job(this.#registry, id, duplicate);
  }

  protected queueOf(task: Task): string {
    checkContract(task, "task", "defineTask");
    return this.name;
  }

  #open(handlers: ReadonlyMap<string, Handler>, work: WorkSettings): Opened<Item> {
    const expectTick = (ms: number | undefined) => this.scheduler.expect(ms);
    const source = this.store.source({ rules: rulesOf(handlers), limits: this.#limits, expectTick }, work);
    return { source, begin: (job) => new JobExecution(job, handlers.get(job.name)?.route as Route, source) };
  }
}

/** Makes a queue. It connects on first use. */
export function createQueue<
  Context extends object = object,
  Metadata = unknown,
  const List extends readonly Listed<TaskCtx<unknown, Metadata> & Context>[] = readonly Listed<
    TaskCtx<unknown, Metadata> & Context
  >[],
  Tasks extends Task = Task,
>(
  options: QueueOptions<Context, Metadata, List & InOrder<TaskCtx<unknown, Metadata> & Context, List>, Tasks>,
): Queue<WithAll<Context, List>, Metadata, Tasks> {
  return new Queue(parseOptions(queueOptions, options, "createQueue()"));
}
