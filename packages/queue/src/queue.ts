import { type Extension, type Plugin, UsageError } from "@scallion/kernel";
import { type InOrder, type Listed, orRejection, type With, type WithAll } from "@scallion/kernel/engine";
import {
  type BatchHandler,
  type BatchOptions,
  batchHandlerOptions,
  batchSupply,
  checkContract,
  checkName,
  type Diverted,
  type GlobalRule,
  type Handler,
  type Inlet,
  type Item,
  limitedHandlerOptions,
  manyOptions,
  type NewWork,
  type Opened,
  oneOptions,
  type Page,
  parseOptions,
  type Registry,
  type Route,
  rulesOf,
  type ScheduleOptions,
  storable,
  type Via,
  via,
  WorkEngine,
  type WorkSettings,
} from "@scallion/runtime";
import { z } from "zod";
import type { Task } from "./contract.ts";
import { JobExecution, TASK_KEYS, type TaskCtx } from "./execution.ts";
import { QueueInlet, toParcel } from "./inlet.ts";
import { Job, type JobInfo, openJob } from "./job.ts";
import { type ListOptions, listJobs, type PurgeOptions, purgeJobs } from "./listing.ts";
import { openStore } from "./open-store.ts";
import {
  type EnqueueOptions,
  type QueueOptions,
  type QueueSettings,
  queueOptions,
  type TaskOptions,
} from "./options.ts";
import type { QueueSends, ResultOf } from "./sends.ts";
import type { QueueStore } from "./store.ts";

type Named<Tasks extends Task, Name> = Tasks extends unknown ? (Name extends Tasks["name"] ? Tasks : never) : never;
type InputOf<T> = T extends Task<infer Input, unknown, unknown, unknown> ? Input : never;
type SendArgs<Input, Options> = undefined extends Input
  ? [input?: Input, options?: Options]
  : [input: Input, options?: Options];

const enqueueOptions = oneOptions.extend({ via });
const enqueueManyOptions = manyOptions.extend({ via });
const pauseOptions = z.strictObject({ key: storable.exactOptional() });

/** A task queue. `Added` is what its `context` and middleware add to ctx. */
export class Queue<Added = object, Metadata = unknown, Tasks extends Task = Task> extends WorkEngine<
  TaskCtx<unknown, Metadata> & Added,
  QueueStore,
  Job
> {
  readonly name: string;
  /** Stores the sends that `via` took elsewhere. */
  readonly inlet: Inlet;
  readonly #limits: GlobalRule;
  readonly #hasCodec: boolean;
  readonly #tasks: ReadonlyMap<string, Task> | undefined;
  readonly #registry: Registry<JobInfo> = this.registry((id) => this.store.info(id), openJob);
  /** Those that take one job at a time, which share a lane. */
  readonly #handlers = new Map<string, Handler>();

  constructor(settings: QueueSettings) {
    const traits = { kind: "task", onAbort: "reject", ctxKeys: TASK_KEYS, concurrency: 10 } as const;
    super(traits, settings, (courier, logger) => openStore(settings, courier, logger));
    checkName("A queue's name", settings.name, this.limits.name);
    this.name = settings.name;
    this.#hasCodec = settings.codec !== undefined;
    this.inlet = new QueueInlet(JSON.stringify(["queue", settings.prefix, this.name]), this.store, this.intake.write);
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

  /** Registers the handler of a task. It runs once `work()` or `drain()` is called, or at once if one was. */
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
  readonly enqueue: QueueSends<Metadata, Diverted>["enqueue"] = (task, input, options) =>
    orRejection(() => {
      const { via, ...settings } = options === undefined ? {} : parseOptions(enqueueOptions, options, "enqueue()");
      return this.intake.send(this.intake.draft(this.order(task, settings), input), this.#through(via)) as never;
    });

  /** Enqueues a job for each input, or each item of a list. If one is refused by a hook or a schema, none is sent. */
  readonly enqueueMany: QueueSends<Metadata, Diverted>["enqueueMany"] = async (
    first: unknown,
    second?: unknown,
    third?: unknown,
  ) => {
    const { via, ...settings } = parseOptions(
      enqueueManyOptions,
      Array.isArray(first) ? second : third,
      "enqueueMany()",
    );
    return this.intake.sendMany(this.draftMany("enqueueMany()", first, second, settings), this.#through(via)) as never;
  };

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
    return listJobs(this.store, { serializer: this.serializer, hasCodec: this.#hasCodec }, options);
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

  #through(via: Via | undefined): ((job: NewWork) => Promise<Job>) | undefined {
    return via && (async (job) => this.receipt((await via(toParcel(job))) ?? job.id, false));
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
