import { type Ctx, type Extension, UsageError } from "@scallion/kernel";
import type { InOrder, Listed, With, WithAll } from "@scallion/kernel/engine";
import { Link } from "@scallion/redis";
import {
  checkContract,
  checkName,
  DeadLetters,
  Engine,
  Execution,
  Handle,
  type HandlerOptions,
  handlerOptions,
  Intake,
  parseOptions,
  Results,
  type Route,
  type Stats,
  toStats,
} from "@scallion/runtime";
import type { Task } from "./contract.ts";
import {
  type EnqueueManyOptions,
  type EnqueueOptions,
  enqueueManyOptions,
  enqueueOptions,
  jobOptions,
  type QueueOptions,
  type QueueSettings,
  queueOptions,
} from "./options.ts";
import { RedisQueueStore } from "./redis/store.ts";
import type { QueueStore } from "./store.ts";

export interface TaskCtx<Input = unknown, Metadata = unknown> extends Ctx {
  readonly kind: "task";
  readonly input: Input;
  readonly metadata: Metadata | undefined;
}

export type Job<Result = unknown> = Handle<Result>;

/** A task queue. `Added` is what its `context` and middleware add to ctx. */
export class Queue<Added = object, Metadata = unknown> extends Engine<TaskCtx<unknown, Metadata> & Added> {
  readonly name: string;
  readonly deadLetters: DeadLetters;
  readonly #store: QueueStore;
  readonly #results: Results;
  readonly #intake: Intake<typeof jobOptions>;
  readonly #routes = new Map<string, Route>();

  constructor(settings: QueueSettings) {
    super({ kind: "task", onAbort: "reject", ctxKeys: [], concurrency: 10 }, settings);
    checkName("A queue's name", settings.name, this.limits.name);
    const { sender, serializer } = this;
    const store = new RedisQueueStore(new Link(settings.redis, this.courier, this.logger), settings);
    const results = new Results("job", store, serializer);
    this.name = settings.name;
    this.deadLetters = new DeadLetters(async () => [store.shelf], serializer);
    this.#store = store;
    this.#results = results;
    this.#intake = new Intake({
      kind: "task",
      queue: this.name,
      optionsShape: jobOptions,
      sender,
      serializer,
      results,
      add: (jobs) => store.add(jobs),
    });
    this.addSupply({
      open: (work) => ({
        source: store.source(() => [...this.#routes.keys()], work),
        begin: (job) => new Execution(job, this.#routes.get(job.name) as Route),
      }),
    });
    for (const extension of settings.middleware) this.install(extension);
  }

  /** Adds a middleware or plugin around every handler, and gives this same queue with a wider type. */
  use<M extends Extension<TaskCtx<unknown, Metadata> & Added>>(extension: M): Queue<With<Added, M>, Metadata> {
    this.install(extension);
    return this as never;
  }

  handle<Input, Returned, const List extends readonly Listed<TaskCtx<unknown, Metadata> & Added>[]>(
    task: Task<unknown, Input, Returned, unknown>,
    handler: (
      input: Input,
      ctx: TaskCtx<Input, Metadata> & WithAll<Added, List>,
    ) => NoInfer<Returned | Promise<Returned>>,
    options?: HandlerOptions<List & InOrder<TaskCtx<unknown, Metadata> & Added, List>>,
  ): this {
    checkContract(task, "task", "defineTask");
    const { name, input, output } = task;
    if (this.#routes.has(name)) throw new UsageError(`The task "${name}" already has a handler`);
    const settings = parseOptions(handlerOptions, options, `handle("${name}")`);
    this.#routes.set(name, this.addRoute({ name, queue: this.name, input, output, handler, settings }));
    return this;
  }

  /** Resolves once the server has the job. */
  async enqueue<Input, Result>(
    task: Task<Input, unknown, unknown, Result>,
    input: NoInfer<Input>,
    options?: EnqueueOptions<Metadata>,
  ): Promise<Job<Result>> {
    checkContract(task, "task", "defineTask");
    const settings = options === undefined ? {} : parseOptions(enqueueOptions, options, "enqueue()");
    const [job] = await this.#intake.send({ name: task.name, schema: task.input }, [input], settings);
    return job as Job<Result>;
  }

  /** Enqueues a job for each input, in order. If one is refused by a hook or a schema, none is sent. */
  async enqueueMany<Input, Result>(
    task: Task<Input, unknown, unknown, Result>,
    inputs: readonly NoInfer<Input>[],
    options?: EnqueueManyOptions<Metadata>,
  ): Promise<Job<Result>[]> {
    checkContract(task, "task", "defineTask");
    const settings = parseOptions(enqueueManyOptions, options, "enqueueMany()");
    return this.#intake.send({ name: task.name, schema: task.input }, inputs, settings);
  }

  /** Enqueues by name alone. The input is checked here only if this queue handles the task. */
  send(name: string, input?: unknown, options?: EnqueueOptions<Metadata>): Promise<Job> {
    return this.enqueue({ kind: "task", name }, input, options);
  }

  /** A handle on a job that was enqueued elsewhere. */
  job<Result = unknown>(id: string): Job<Result> {
    checkName("An id", id);
    return new Handle(this.#results, id, false);
  }

  async stats(): Promise<Stats> {
    return toStats(await this.#store.stats());
  }

  protected ping(): Promise<unknown> {
    return this.#store.ping();
  }

  protected async disconnect(): Promise<void> {
    this.#results.close();
    this.#store.close();
  }
}

/** Makes a queue. It connects on first use. */
export function createQueue<
  Context extends object = object,
  Metadata = unknown,
  const List extends readonly Listed<TaskCtx<unknown, Metadata> & Context>[] = readonly Listed<
    TaskCtx<unknown, Metadata> & Context
  >[],
>(
  options: QueueOptions<Context, Metadata, List & InOrder<TaskCtx<unknown, Metadata> & Context, List>>,
): Queue<WithAll<Context, List>, Metadata> {
  return new Queue(parseOptions(queueOptions, options, "createQueue()"));
}
