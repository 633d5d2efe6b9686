import { current, type Extension, type Plugin, UsageError } from "@scallion/kernel";
import type { InOrder, Listed, With, WithAll } from "@scallion/kernel/engine";
import {
  type BatchHandler,
  type BatchOptions,
  checkContract,
  checkName,
  type NewWork,
  oneOptions,
  type Page,
  parseOptions,
  type ScheduleOptions,
  type Schedules,
  WorkEngine,
  type Worker,
} from "@scallion/runtime";
import type { z } from "zod";
import { Chores } from "./chores.ts";
import type { SentBy, Signals, Workflow, WorkflowEvent } from "./contract.ts";
import { type Emitted, Emitter } from "./emitter.ts";
import { openRun, Run, type RunInfo, type RunParts } from "./handle.ts";
import { type ListOptions, listRuns } from "./listing.ts";
import { openStore } from "./open-store.ts";
import { type PauseOptions, type PurgeOptions, pauseOf, purgeRuns, readPauses } from "./operating.ts";
import {
  type EmitOptions,
  emitOptions,
  type InTransaction,
  type InvokeOptions,
  inTransaction,
  type StartManyOptions,
  type StartOptions,
  startManyOptions,
  startOptions,
  type Transaction,
  type WorkflowOptions,
  type WorkflowsOptions,
  type WorkflowsSettings,
  type WorkflowsWorkOptions,
  workflowBatchOptions,
  workflowOptions,
  workflowsOptions,
  workflowsWorkOptions,
} from "./options.ts";
import { type Bridge, OutboxBridge } from "./outbox/bridge.ts";
import { Roster, type Staffed } from "./roster.ts";
import { WORKFLOW_KEYS, type WorkflowCtx } from "./run/context.ts";
import { signalWithStart } from "./signal-with-start.ts";
import { schemaOfSignal } from "./signals.ts";
import type { NewRun, WorkflowStore } from "./store.ts";

/** One run of a bulk call that mixes workflows or options. */
export interface RunSpec<W, Metadata = unknown> {
  workflow: W;
  input: W extends Workflow<infer Input, unknown, unknown, unknown> ? Input : never;
  options?: InvokeOptions<Metadata>;
}

type RunOf<W> = W extends Workflow<unknown, unknown, unknown, infer Result, infer S> ? Run<Result, S> : never;

/** A workflow engine. `Added` is what its `context` and middleware add to ctx. */
export class Workflows<Added = object, Metadata = unknown> extends WorkEngine<
  WorkflowCtx<unknown, Metadata> & Added,
  WorkflowStore,
  Run
> {
  /** The Postgres schema that holds its runs. */
  readonly schema: string;
  readonly #emitter = new Emitter(this.store, this.sender, this.serializer);
  readonly #bridge: OutboxBridge;
  readonly #parts: RunParts;
  readonly #chores: Chores;
  readonly #roster: Roster;
  /** Each contract that this engine has seen, for the schemas of its signals. */
  readonly #contracts = new Map<string, Workflow>();

  constructor(settings: WorkflowsSettings) {
    const traits = {
      kind: "workflow",
      onAbort: "resolve",
      ctxKeys: WORKFLOW_KEYS,
      concurrency: 10,
      workOptions: workflowsWorkOptions,
    } as const;
    super(traits, settings, (courier, logger) => openStore(settings, courier, logger));
    const { store, intake, sender, serializer, limits } = this;
    const { queues, retention, deadLetterRetention } = settings;
    const emitter = this.#emitter;
    const order = (workflow: Workflow, options: unknown, where: string) =>
      this.order(workflow, parseOptions(oneOptions, options, where));
    const working = () => this.working;
    const warn = (err: unknown) => working() && this.logger.warn({ err }, "A chore failed, and will be tried again");
    this.schema = settings.schema;
    this.#parts = { ...this.registry((id) => store.info(id), openRun), store, emitter, sender, serializer };
    this.#chores = new Chores({ store, intake, serializer, retention, deadLetterRetention, working, warn });
    const reserve = (keys: readonly string[]) => this.reserve(keys);
    this.#bridge = new OutboxBridge({ store: store.outbox, logger: this.logger, working, reserve });
    const { relay, operations } = this.#bridge;
    this.#roster = new Roster({
      store,
      queues,
      toolkit: { serializer, limits, intake, emitter, order, relay, operations },
      relay,
      chores: this.#chores,
      addSupply: (supply) => this.addSupply(supply),
      expectTick: (ms) => this.scheduler.expect(ms),
    });
    for (const extension of settings.middleware) this.install(extension);
  }

  /** For joining other engines to this one, as the sdk does. */
  get bridge(): Bridge {
    return this.#bridge;
  }

  override get schedules(): Omit<Schedules, "remove"> & {
    remove(name: string, options?: InTransaction): Promise<boolean>;
  } {
    return {
      list: () => this.scheduler.list(),
      remove: async (name, options) =>
        this.#schedulerIn(parseOptions(inTransaction, options, "schedules.remove()").tx).remove(name),
    };
  }

  /** Adds a middleware or plugin around every handler, and gives this same engine with a wider type. */
  use<M extends Extension<WorkflowCtx<unknown, Metadata> & Added>>(extension: M): Workflows<With<Added, M>, Metadata> {
    this.install(extension);
    return this as never;
  }

  /** The handler runs again from the top at each resume, so all its effects and I/O belong in steps. */
  handle<
    Sent,
    Input,
    Returned,
    S extends Signals,
    const List extends readonly Listed<WorkflowCtx<unknown, Metadata> & Added>[],
    Payload = unknown,
  >(
    workflow: Workflow<Sent, Input, Returned, unknown, S>,
    handler: (
      input: Input,
      ctx: WorkflowCtx<Input, Metadata, S> & WithAll<Added, List>,
    ) => NoInfer<Returned | Promise<Returned>>,
    options?: WorkflowOptions<List & InOrder<WorkflowCtx<unknown, Metadata> & Added, List>, NoInfer<Sent>, Payload>,
  ): this {
    this.#roster.add(
      this.#staff(workflow, handler, parseOptions(workflowOptions, options, `handle("${workflow?.name}")`)),
    );
    return this;
  }

  /** Hands runs over several at a time. A batch has no steps, and gets neither `context` nor per-attempt middleware. */
  handleBatch<Sent, Input, Returned, Payload = unknown>(
    workflow: Workflow<Sent, Input, Returned, unknown>,
    handler: BatchHandler<Input, NoInfer<Returned>>,
    options?: WorkflowOptions<readonly Plugin[], NoInfer<Sent>, Payload> & BatchOptions,
  ): this {
    const settings = parseOptions(workflowBatchOptions, options, `handleBatch("${workflow?.name}")`);
    this.#roster.addBatched(this.#staff(workflow, handler, settings), settings);
    return this;
  }

  override async work(options?: WorkflowsWorkOptions): Promise<Worker> {
    this.#roster.check(parseOptions(workflowsWorkOptions, options, "work()").queues);
    return super.work(options);
  }

  override async drain(options?: WorkflowsWorkOptions): Promise<void> {
    this.#roster.check(parseOptions(workflowsWorkOptions, options, "drain()").queues);
    return super.drain(options);
  }

  /** Resolves once the server has the run. */
  async start<Input, Result, S extends Signals>(
    workflow: Workflow<Input, unknown, unknown, Result, S>,
    input: NoInfer<Input>,
    options?: StartOptions<Metadata>,
  ): Promise<Run<Result, S>> {
    const { tx, ...settings } = options === undefined ? {} : parseOptions(startOptions, options, "start()");
    const draft = this.intake.draft(this.order(workflow, settings), input);
    return (await this.intake.send(draft, this.#writerIn(tx))) as Run<Result, S>;
  }

  /** Starts a run for each input, in order. If one is refused by a hook or a schema, none is sent. */
  startMany<Input, Result, S extends Signals>(
    workflow: Workflow<Input, unknown, unknown, Result, S>,
    inputs: readonly NoInfer<Input>[],
    options?: StartManyOptions<Metadata>,
  ): Promise<Run<Result, S>[]>;
  /** The same for runs that each have their own workflow and options, which go over those of the call. */
  startMany<const List extends readonly Workflow[]>(
    runs: { [Place in keyof List]: RunSpec<List[Place], Metadata> },
    options?: StartManyOptions<Metadata>,
  ): Promise<{ -readonly [Place in keyof List]: RunOf<List[Place]> }>;
  async startMany(first: unknown, second?: unknown, third?: unknown): Promise<unknown> {
    const { tx, ...settings } = parseOptions(startManyOptions, Array.isArray(first) ? second : third, "startMany()");
    return this.intake.sendMany(this.draftMany("startMany()", first, second, settings), this.#writerIn(tx));
  }

  /** Signals the open run that `id` or `unique` names, and starts it first if there is none. Both happen, or neither. */
  async signalWithStart<Input, Result, S extends Signals, Name extends keyof S & string>(
    workflow: Workflow<Input, unknown, unknown, Result, S>,
    input: NoInfer<Input>,
    signal: Name,
    payload: SentBy<S[Name]>,
    options: StartOptions<Metadata>,
  ): Promise<Run<Result, S>> {
    const { tx, ...settings } = parseOptions(startOptions, options, "signalWithStart()");
    if (settings.id === undefined && !settings.unique)
      throw new UsageError("signalWithStart() takes an id or unique, to find the run by");
    const ways = { intake: this.intake, emitter: this.#emitter, store: tx ? this.store.inside(tx) : this.store };
    const contract = { name: signal, schema: schemaOfSignal(workflow, signal) };
    return (await signalWithStart(ways, this.order(workflow, settings), input, { contract, payload })) as Run<
      Result,
      S
    >;
  }

  /** Stores an event, for every run that waits for it now or comes to later, and for every workflow that it triggers. */
  async emit<Payload>(
    event: WorkflowEvent<Payload, unknown>,
    payload: NoInfer<Payload>,
    options?: EmitOptions<Metadata>,
  ): Promise<Emitted> {
    checkContract(event, "event", "defineEvent");
    return this.#emitter.emit({
      ...parseOptions(emitOptions, options, "emit()"),
      contract: { name: event.name, schema: event.payload },
      payload,
    });
  }

  /** Adds a schedule, or replaces the one with this name. Any number of processes may do so. */
  async schedule<Input>(
    name: string,
    workflow: Workflow<Input, unknown, unknown, unknown>,
    options: ScheduleOptions<NoInfer<Input>, Metadata> & InTransaction,
  ): Promise<void> {
    const { tx, ...rest } = parseOptions(inTransaction.loose(), options, `schedule("${name}")`);
    await this.#schedulerIn(tx).put(name, this.order(workflow, {}), rest);
  }

  /** For a workflow that no longer exists: events stop piling up for it. Gives false if it had no trigger. */
  async removeTriggers(workflow: string): Promise<boolean> {
    checkName("A workflow's name", workflow);
    return this.store.removeTriggers(workflow);
  }

  /** A handle on a run that was started elsewhere. With its contract, the result and the signals are typed. */
  run<Result = unknown, S extends Signals = Signals>(
    id: string,
    workflow?: Workflow<unknown, unknown, unknown, Result, S>,
  ): Run<Result, S> {
    checkName("An id", id);
    if (workflow !== undefined) this.queueOf(workflow);
    return new Run(this.#parts, id, false, workflow);
  }

  /** A page of runs, newest first. */
  async list(options?: ListOptions): Promise<Page<RunInfo>> {
    const { items, cursor } = await listRuns(this.store, options);
    return { items: items.map((run) => openRun(run, this.serializer)), cursor };
  }

  /** Deletes the runs that match, and gives how many. An open run that has steps to undo is left: cancel it. */
  purge(options: PurgeOptions): Promise<number> {
    return purgeRuns(this.store, options);
  }

  /** No run of the schema, the workflow or the key starts or resumes until `resume`. False if it was paused already. */
  async pause(options?: PauseOptions): Promise<boolean> {
    return this.store.setPaused(pauseOf(options, "pause()"), true);
  }

  /** Gives false if it was not paused. Resuming the schema leaves paused workflows and keys as they are. */
  async resume(options?: PauseOptions): Promise<boolean> {
    return this.store.setPaused(pauseOf(options, "resume()"), false);
  }

  /** What is paused. */
  paused(): Promise<{ all: boolean; names: string[]; keys: string[] }> {
    return readPauses(this.store);
  }

  /** Brings the schema up to date. Any first use does the same, but for a write with `tx`. */
  migrate(): Promise<void> {
    return this.store.migrate();
  }

  protected receipt(id: string, duplicate: boolean, name: string): Run {
    return new Run(this.#parts, id, duplicate, this.#contracts.get(name));
  }

  protected queueOf(workflow: Workflow): string {
    checkContract(workflow, "workflow", "defineWorkflow");
    if (workflow.signals) this.#contracts.set(workflow.name, workflow);
    return workflow.queue;
  }

  protected override async catchUp(): Promise<void> {
    await Promise.all([super.catchUp(), this.#chores.dispatch()]);
    await this.#bridge.relay.catchUp();
  }

  protected override flush(): Promise<void> {
    return this.#bridge.flush();
  }

  protected override disconnect(): Promise<void> {
    this.#bridge.relay.stop();
    return super.disconnect();
  }

  #staff(workflow: Workflow, handler: unknown, settings: z.output<typeof workflowOptions>): Staffed {
    const staffed = { ...this.addHandler(workflow, handler, settings), workflow, windows: settings.window };
    for (const trigger of settings.on) this.#chores.arm({ ...trigger, order: this.order(workflow, {}) });
    return staffed;
  }

  #writerIn(tx: Transaction | undefined): (run: NewWork) => Promise<Run> {
    const write = tx ? this.intake.through((runs) => this.store.inside(tx).add(runs), 1) : this.intake.write;
    const starter = current();
    return starter?.kind === "workflow" ? (run) => write({ ...run, parent: starter.id } as NewRun) : write;
  }

  #schedulerIn(tx: Transaction | undefined) {
    return tx ? this.scheduler.on(this.store.inside(tx).schedules) : this.scheduler;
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
