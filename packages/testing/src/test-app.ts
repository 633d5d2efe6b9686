import { type Ctx, type Duration, type Plugin, UsageError } from "@scallion/kernel";
import { checkContract, checkName, duration, Engine, moment, parseOptions, type Status } from "@scallion/runtime";
import type { StopOptions, WorkOptions } from "@scallion/runtime/types";
import type { Queue, RunCtx, Stream, Task, TaskCtx, Workflow, WorkflowEvent } from "@scallion/sdk";
import type { PGliteStore } from "@scallion/workflow/pglite";
import { z } from "zod";
import { TestClock } from "./clock.ts";
import { type AttemptRecord, type Named, only, Recorder, type SentRecord } from "./recorder.ts";
import { type StepReplacement, Steps } from "./steps.ts";
import { type TestStore, testStore } from "./stores.ts";

/** An app, or a single engine. */
export interface Testable {
  use(plugin: Plugin): unknown;
  work(options?: WorkOptions): Promise<unknown>;
  close(options?: StopOptions): Promise<unknown>;
}

export interface TestAppOptions extends Pick<WorkOptions, "concurrency"> {
  /** Where the clock starts. By default, at the real time. */
  now?: Date;
}

/** A job or a run. */
interface Work<Result> {
  readonly id: string;
  status(): Promise<Status>;
  result(): Promise<Result>;
}

type Runnable<Sent, Received> = Task<Sent, Received, unknown, unknown> | Workflow<Sent, Received, unknown, unknown>;

const testAppOptions = z.strictObject({ now: moment.optional(), concurrency: z.number().optional() });
const ENDED: readonly Status[] = ["completed", "failed", "cancelled", "expired"];
/** A schedule always has another tick, so work that nothing will end has to be given up on. */
const MOST_STOPS = 1000;

/** An app that is working on embedded stores, and the means to steer and watch it. */
export class TestApp<App extends Testable> implements AsyncDisposable {
  readonly #clock: TestClock;
  readonly #recorder = new Recorder(() => this.now());
  readonly #steps = new Steps();
  readonly #store: TestStore;
  readonly #engines: Engine<Ctx>[] = [];
  /** How many engines have been made on the stores. */
  #embedded = 0;
  #app: App | undefined;

  private constructor(now: number) {
    this.#clock = new TestClock(now);
    this.#store = testStore({
      clock: this.#clock,
      recorder: this.#recorder,
      steps: this.#steps,
      onOpen: () => this.#embedded++,
    });
  }

  static async open<App extends Testable>(
    open: (store: TestStore) => App | Promise<App>,
    options: TestAppOptions | undefined,
  ): Promise<TestApp<App>> {
    const { now = new Date(), ...work } = parseOptions(testAppOptions, options, "testApp()");
    const test = new TestApp<App>(now.getTime());
    try {
      await test.#start(open, work);
      return test;
    } catch (error) {
      await test.close();
      throw error;
    }
  }

  /** What the function given to `testApp` returned. */
  get app(): App {
    return this.#app as App;
  }

  /** The workflows' database, for your own tables and for `tx`. */
  get sql(): PGliteStore["sql"] {
    return this.#store.workflows.sql;
  }

  /** The time by the test's clock. */
  now(): Date {
    return new Date(this.#clock.now());
  }

  /** Resolves once nothing is running or due, including what the work itself sends. The clock stands still. */
  settle(): Promise<void> {
    return Engine.settleAll(this.#engines);
  }

  /** Moves the clock by a duration or to a time, and on the way does all that comes due, each at its own moment. */
  async advance(by: Duration | Date): Promise<void> {
    const now = this.#clock.now();
    const end =
      by instanceof Date
        ? parseOptions(moment, by, "advance()").getTime()
        : now + parseOptions(duration, by ?? null, "advance()");
    if (end < now) throw new UsageError(`The clock is at ${this.now().toISOString()}, and cannot go back`);
    await this.settle();
    while (this.#clock.now() < end) await this.#moveTo(Math.min(end, this.#clock.nextStop));
  }

  /** Moves the clock for as long as it takes a job or a run to end, and gives its result or throws its error. */
  async finish<Result>(work: Work<Result>): Promise<Result> {
    await this.settle();
    for (let stops = 0; ; stops++) {
      const [status, next] = [await work.status(), this.#clock.nextStop];
      if (ENDED.includes(status)) return work.result();
      if (!Number.isFinite(next))
        throw new UsageError(
          `"${work.id}" is ${status}, and time will not end it. It may lack a signal, an event or a handler`,
        );
      if (stops === MOST_STOPS)
        throw new UsageError(`"${work.id}" is still ${status} after ${MOST_STOPS} stops of the clock`);
      await this.#moveTo(next);
    }
  }

  /** Puts `handler` in the place of a task's or a workflow's own, inside the same middleware. It need not have one. */
  replace<Input, Returned>(
    task: Task<unknown, Input, Returned, unknown>,
    handler: (input: Input, ctx: TaskCtx<Input>) => NoInfer<Returned | Promise<Returned>>,
  ): void;
  replace<Input, Returned>(
    workflow: Workflow<unknown, Input, Returned, unknown>,
    handler: (input: Input, ctx: RunCtx<Input>) => NoInfer<Returned | Promise<Returned>>,
  ): void;
  replace(contract: Task | Workflow, handler: (input: never, ctx: never) => unknown): void {
    const engine = this.#engines.find(({ kind }) => kind === contract?.kind);
    if (!engine) throw new UsageError("replace() takes a task or a workflow, of an engine that the app has");
    if (typeof handler !== "function") throw new UsageError("replace() takes a function");
    if (!Engine.replaceHandler(engine, contract.name, handler))
      (engine as Queue).handle(contract as Task, handler as never);
  }

  /** Calls `replacement` in place of the step's code, and in place of its undo with `step.undo` set. */
  replaceStep(workflow: Workflow, step: string, replacement: StepReplacement): void {
    checkStep(workflow, step);
    if (typeof replacement !== "function") throw new UsageError("replaceStep() takes a function");
    this.#steps.replace(workflow.name, step, replacement);
  }

  /** The next run to complete this step loses its worker once the result is stored, and is replayed. */
  crashAfter(workflow: Workflow, step: string): void {
    checkStep(workflow, step);
    this.#steps.crashes.add({ workflow: workflow.name, step, stored: true });
  }

  /** The same just before the result is stored, so that the step has had its effect and yet runs again. */
  crashDuring(workflow: Workflow, step: string): void {
    checkStep(workflow, step);
    this.#steps.crashes.add({ workflow: workflow.name, step, stored: false });
  }

  /** What has been sent, oldest first, as the send hooks left it. A duplicate is left out. */
  sent<Input = unknown>(
    contract?: Runnable<Input, unknown> | Stream<Input, unknown> | WorkflowEvent<Input, unknown>,
  ): SentRecord<Input>[] {
    return only(this.#recorder.sent, checked(contract)) as SentRecord<Input>[];
  }

  /** The attempts and resumes that have ended, oldest first. */
  attempts<Input = unknown>(contract?: Runnable<unknown, Input> | Stream<unknown, Input>): AttemptRecord<Input>[] {
    return only(this.#recorder.attempts, checked(contract)) as AttemptRecord<Input>[];
  }

  /** Closes the app and its stores. It throws if a crash never happened, since the test then showed nothing of it. */
  async close(): Promise<void> {
    await this.#app?.close({ timeout: "1s" });
    await this.#store.workflows.close();
    const [missed] = this.#steps.crashes;
    this.#steps.crashes.clear();
    if (missed)
      throw new UsageError(`No crash happened, as no run of "${missed.workflow}" completed a step "${missed.step}"`);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #start(open: (store: TestStore) => App | Promise<App>, work: WorkOptions): Promise<void> {
    const app = await open(this.#store);
    if (typeof app?.work !== "function") throw new UsageError("The function given to testApp() must return the app");
    this.#app = app;
    app.use({ name: "testing", attach: (engine) => void this.#engines.push(engine as Engine<Ctx>) });
    if (this.#engines.length > this.#embedded)
      throw new UsageError("The app must be made on the store that testApp() gives it, and on no server");
    app.use(this.#recorder);
    app.use(this.#steps);
    await app.work(work);
  }

  async #moveTo(time: number): Promise<void> {
    await this.#clock.set(time);
    await this.settle();
  }
}

function checkStep(workflow: Workflow, step: string): void {
  checkContract(workflow, "workflow", "defineWorkflow");
  checkName("A step's name", step);
}

/** A bare name would match nothing, and an assertion that nothing was sent would pass. */
function checked(contract: Named | undefined): Named | undefined {
  if (contract === undefined || typeof contract?.kind === "string") return contract;
  throw new UsageError("Expected a contract, such as one from defineTask()");
}

/** Opens an app on fresh embedded stores, and starts a worker. `open` gets the stores, and registers the handlers. */
export function testApp<App extends Testable>(
  open: (store: TestStore) => App | Promise<App>,
  options?: TestAppOptions,
): Promise<TestApp<App>> {
  return TestApp.open(open, options);
}
