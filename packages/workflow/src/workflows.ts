import { type Extension, UsageError } from "@scallion/kernel";
import type { InOrder, Listed, With, WithAll } from "@scallion/kernel/engine";
import {
  checkContract,
  checkName,
  DeadLetters,
  Engine,
  Handle,
  type HandlerOptions,
  handlerOptions,
  Intake,
  parseOptions,
  Results,
  type Route,
  type SendOptions,
  type Stats,
  sendOptions,
  toStats,
} from "@scallion/runtime";
import type { Workflow, WorkflowEvent } from "./contract.ts";
import { type Emitted, Emitter } from "./emitter.ts";
import {
  runOptions,
  type StartManyOptions,
  type StartOptions,
  startManyOptions,
  startOptions,
  type WorkflowsOptions,
  type WorkflowsSettings,
  workflowsOptions,
} from "./options.ts";
import { Database } from "./postgres/database.ts";
import { PostgresStore } from "./postgres/store.ts";
import { WORKFLOW_KEYS, type WorkflowCtx } from "./run/context.ts";
import { RunExecution } from "./run/execution.ts";
import type { ClaimedRun, WorkflowStore } from "./store.ts";

export type Run<Result = unknown> = Handle<Result>;

const QUEUE = "default";

/** A workflow engine. `Added` is what its `context` and middleware add to ctx. */
export class Workflows<Added = object, Metadata = unknown> extends Engine<WorkflowCtx<unknown, Metadata> & Added> {
  readonly deadLetters: DeadLetters;
  readonly #store: WorkflowStore;
  readonly #results: Results;
  readonly #intake: Intake<typeof runOptions>;
  readonly #emitter: Emitter;
  readonly #routes = new Map<string, Route>();

  constructor(settings: WorkflowsSettings) {
    super({ kind: "workflow", onAbort: "resolve", ctxKeys: WORKFLOW_KEYS, concurrency: 10 }, settings);
    checkName("A schema's name", settings.schema);
    const { sender, serializer, limits } = this;
    const store = new PostgresStore(new Database(settings.postgres, settings.schema, this.courier), this.logger);
    const results = new Results("run", store, serializer);
    const intake = new Intake({
      kind: "workflow",
      queue: QUEUE,
      optionsShape: runOptions,
      sender,
      serializer,
      results,
      add: (runs) => store.add(runs),
    });
    const toolkit = { serializer, limits, intake };
    this.deadLetters = new DeadLetters(async () => [store.shelf], serializer);
    this.#store = store;
    this.#results = results;
    this.#intake = intake;
    this.#emitter = new Emitter(QUEUE, store, sender, serializer);
    this.addSupply({
      open: (work) => {
        const source = store.source(() => [...this.#routes.keys()], work);
        return {
          source,
          begin: (run) => new RunExecution(run as ClaimedRun, this.#routes.get(run.name) as Route, source, toolkit),
        };
      },
    });
    for (const extension of settings.middleware) this.install(extension);
  }

  /** Adds a middleware or plugin around every handler, and gives this same engine with a wider type. */
  use<M extends Extension<WorkflowCtx<unknown, Metadata> & Added>>(extension: M): Workflows<With<Added, M>, Metadata> {
    this.install(extension);
    return this as never;
  }

  /** The handler runs again from the top at each resume, so all its effects and I/O belong in steps. */
  handle<Input, Returned, const List extends readonly Listed<WorkflowCtx<unknown, Metadata> & Added>[]>(
    workflow: Workflow<unknown, Input, Returned, unknown>,
    handler: (
      input: Input,
      ctx: WorkflowCtx<Input, Metadata> & WithAll<Added, List>,
    ) => NoInfer<Returned | Promise<Returned>>,
    options?: HandlerOptions<List & InOrder<WorkflowCtx<unknown, Metadata> & Added, List>>,
  ): this {
    checkContract(workflow, "workflow", "defineWorkflow");
    const { name, input, output } = workflow;
    if (this.#routes.has(name)) throw new UsageError(`The workflow "${name}" already has a handler`);
    const settings = parseOptions(handlerOptions, options, `handle("${name}")`);
    this.#routes.set(name, this.addRoute({ name, queue: QUEUE, input, output, handler, settings }));
    return this;
  }

  /** Resolves once the server has the run. */
  async start<Input, Result>(
    workflow: Workflow<Input, unknown, unknown, Result>,
    input: NoInfer<Input>,
    options?: StartOptions<Metadata>,
  ): Promise<Run<Result>> {
    checkContract(workflow, "workflow", "defineWorkflow");
    const settings = options === undefined ? {} : parseOptions(startOptions, options, "start()");
    const [run] = await this.#intake.send({ name: workflow.name, schema: workflow.input }, [input], settings);
    return run as Run<Result>;
  }

  /** Starts a run for each input. If one is refused by a hook or a schema, none is sent. */
  async startMany<Input, Result>(
    workflow: Workflow<Input, unknown, unknown, Result>,
    inputs: readonly NoInfer<Input>[],
    options?: StartManyOptions<Metadata>,
  ): Promise<Run<Result>[]> {
    checkContract(workflow, "workflow", "defineWorkflow");
    const settings = parseOptions(startManyOptions, options, "startMany()");
    return this.#intake.send({ name: workflow.name, schema: workflow.input }, inputs, settings);
  }

  /** Stores an event, for every run that waits for it now or comes to later. */
  async emit<Payload>(
    event: WorkflowEvent<Payload, unknown>,
    payload: NoInfer<Payload>,
    options?: SendOptions<Metadata>,
  ): Promise<Emitted> {
    checkContract(event, "event", "defineEvent");
    return this.#emitter.emit(event, payload, parseOptions(sendOptions, options, "emit()"));
  }

  /** A handle on a run that was started elsewhere. */
  run<Result = unknown>(id: string): Run<Result> {
    checkName("An id", id);
    return new Handle(this.#results, id, false);
  }

  /** Brings the schema up to date. Any first use does the same. */
  migrate(): Promise<void> {
    return this.#store.migrate();
  }

  async stats(): Promise<Stats> {
    return toStats(await this.#store.stats());
  }

  protected ping(): Promise<unknown> {
    return this.#store.ping();
  }

  protected disconnect(): Promise<void> {
    this.#results.close();
    return this.#store.close();
  }
}

/** Makes a workflow engine. It connects, and migrates its schema, on first use. */
export function createWorkflows<
  Context extends object = object,
  Metadata = unknown,
  const List extends readonly Listed<WorkflowCtx<unknown, Metadata> & Context>[] = readonly Listed<
    WorkflowCtx<unknown, Metadata> & Context
  >[],
>(
  options: WorkflowsOptions<Context, Metadata, List & InOrder<WorkflowCtx<unknown, Metadata> & Context, List>>,
): Workflows<WithAll<Context, List>, Metadata> {
  return new Workflows(parseOptions(workflowsOptions, options, "createWorkflows()"));
}
