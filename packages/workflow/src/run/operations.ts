import { AsyncLocalStorage } from "node:async_hooks";
import {
  CancelledError,
  type Ctx,
  NotFoundError,
  PermanentError,
  type StepInfo,
  WaitTimeoutError,
} from "@scallion/kernel";
import { isThenable, validate } from "@scallion/kernel/engine";
import {
  Conditions,
  checkContract,
  checkName,
  duration,
  type Intake,
  type Limits,
  parseOptions,
  type RetryPolicy,
  retryDelay,
  retryOptions,
  type Serializer,
} from "@scallion/runtime";
import type { Workflow, WorkflowEvent } from "../contract.ts";
import { type runOptions, startOptions, waitOptions } from "../options.ts";
import type { ClaimedRun, Recorded, Slot } from "../store.ts";
import { tagsOf } from "../tags.ts";
import type { Step } from "./context.ts";
import type { Journal } from "./journal.ts";
import { StepAttempt } from "./step.ts";

/** What the operations of every run of one engine share. */
export interface Toolkit {
  readonly serializer: Serializer;
  readonly limits: Limits;
  readonly intake: Intake<typeof runOptions>;
}

export interface OperationsHost {
  readonly ctx: Ctx;
  aroundStep(step: StepInfo, run: () => Promise<unknown>): Promise<unknown>;
  stepFailed(name: string, error: unknown, delay: number | undefined): void;
  /** The code and the history disagree, in a way that only a deploy can mend. */
  park(reason: string): void;
}

const DEFAULT_POLICY = retryOptions.parse({});
const insideStep = new AsyncLocalStorage<RunOperations>();
const never = () => new Promise<never>(() => {});

/** `ctx.step` and its kin. Each begins its work unless the journal has it, then waits to be told the outcome. */
export class RunOperations {
  /** The stored errors that were thrown into the handler, each with the operation that it came from. */
  readonly memoised = new Map<unknown, Slot>();
  readonly #run: ClaimedRun;
  readonly #journal: Journal;
  readonly #host: OperationsHost;
  readonly #toolkit: Toolkit;
  readonly #used = new Set<string>();
  readonly #recordedKinds = new Map<string, Slot["kind"]>();
  /** Steps whose code is running, even past their timeout. */
  readonly #executing = new Set<StepAttempt>();
  readonly #conditions = new Conditions();

  constructor(run: ClaimedRun, journal: Journal, host: OperationsHost, toolkit: Toolkit) {
    this.#run = run;
    this.#journal = journal;
    this.#host = host;
    this.#toolkit = toolkit;
    for (const { name, kind } of [...run.history, ...run.waits])
      this.#recordedKinds.set(name, kind === "backoff" ? "step" : kind);
  }

  async step(name: string, fn: (step: Step) => unknown, options: unknown): Promise<unknown> {
    if (!this.#admit(name, "step")) return never();
    if (typeof fn !== "function") throw new PermanentError(`ctx.step("${name}") takes a function`);
    const policy = options === undefined ? DEFAULT_POLICY : parseOptions(retryOptions, options, `ctx.step("${name}")`);
    for (let attempt = 1; ; attempt++) {
      const slot = { name, kind: "step", attempt } as const;
      if (!this.#journal.has(slot)) void this.#attemptStep(slot, fn, policy);
      const entry = await this.#journal.outcomeOf(slot);
      if (entry.status !== "retrying") return this.#unpack(entry);
      // The pause began with the failure, unless the run has since been replayed from the dead letters.
      const backoff = { name, kind: "backoff", attempt, delay: 0 } as const;
      this.#journal.begin(backoff);
      await this.#journal.outcomeOf(backoff);
    }
  }

  async sleep(name: string, length: unknown): Promise<void> {
    if (!this.#admit(name, "sleep")) return never();
    const wait = {
      name,
      kind: "sleep",
      attempt: 1,
      delay: parseOptions(duration, length ?? null, `ctx.sleep("${name}")`),
    } as const;
    this.#journal.begin(wait);
    await this.#journal.outcomeOf(wait);
  }

  async waitForEvent(name: string, event: WorkflowEvent, options: unknown): Promise<unknown> {
    if (!this.#admit(name, "event")) return never();
    checkContract(event, "event", "defineEvent");
    const { match, timeout, since } = parseOptions(waitOptions, options, `ctx.waitForEvent("${name}")`);
    const wait = { name, kind: "event", attempt: 1, delay: timeout, since, tags: tagsOf(event.name, match) } as const;
    this.#journal.begin(wait);
    const payload = validate(
      event.payload,
      this.#unpack(await this.#journal.outcomeOf(wait)),
      `payload of "${event.name}"`,
    );
    return isThenable(payload) ? this.#journal.during(payload) : payload;
  }

  async invokeAndWait(name: string, workflow: Workflow, input: unknown, options: unknown): Promise<unknown> {
    if (!this.#admit(name, "child")) return never();
    checkContract(workflow, "workflow", "defineWorkflow");
    const settings = parseOptions(startOptions, options, `ctx.invokeAndWait("${name}")`);
    const slot = { name, kind: "child", attempt: 1 } as const;
    // Asked for first, so that it takes its turn however long the send hooks take to return.
    const outcome = this.#journal.outcomeOf(slot);
    if (this.#journal.has(slot)) return this.#unpack(await outcome);

    const sent = this.#toolkit.intake.send(
      { name: workflow.name, schema: workflow.input },
      [input],
      settings,
      async (child) => {
        await this.#journal.beginAndStore({ ...slot, child });
        return child;
      },
    );
    const refusal = this.#journal
      .during(sent)
      .then(never, (error) => (this.#journal.open ? Promise.reject(error) : never()));
    return this.#unpack(await Promise.race([outcome, refusal]));
  }

  /** Signals the steps in flight, and resolves once their code has stopped. */
  abort(reason: unknown): Promise<void> {
    for (const step of this.#executing) step.abort(reason);
    return this.#conditions.until(() => this.#executing.size === 0);
  }

  /** Checks an operation's name, and says whether it may begin. */
  #admit(name: string, kind: Slot["kind"]): boolean {
    const { limits } = this.#toolkit;
    if (insideStep.getStore() === this)
      throw new PermanentError(`"${name}" was called inside a step. Call it from the handler itself`);
    if (!this.#journal.open) return false;
    checkName("A step's name", name, limits.name);
    if (this.#used.has(name))
      throw new PermanentError(`The name "${name}" is used twice in one run. In a loop, add the index to it`);
    if (this.#used.size >= limits.steps)
      throw new PermanentError(`The run is over the limit of ${limits.steps} steps (limits.steps)`);
    this.#used.add(name);
    const recorded = this.#recordedKinds.get(name) ?? kind;
    if (recorded !== kind)
      this.#host.park(`"${name}" is of the kind "${recorded}" in its history, and "${kind}" in the code`);
    return recorded === kind;
  }

  /** Never rejects: whatever the step does becomes an entry. */
  async #attemptStep(slot: Slot, fn: (step: Step) => unknown, policy: RetryPolicy): Promise<void> {
    const { name, attempt } = slot;
    const { serializer } = this.#toolkit;
    const { ctx } = this.#host;
    const step = new StepAttempt(this.#run, name, attempt);
    this.#journal.enter();
    try {
      const result = await this.#host.aroundStep({ name, attempt, ctx }, () =>
        step.limit(this.#execute(step, fn), policy.timeout),
      );
      const value = serializer.encode(result, `the result of the step "${name}"`);
      this.#journal.append({ name, kind: "step", attempt, status: "completed", value });
    } catch (error) {
      // A step that fails because its run was aborted has not spent an attempt.
      if (this.#journal.halted) return;
      const delay = retryDelay(policy, attempt, error, ctx.logger);
      const value = serializer.encodeError(error);
      this.#host.stepFailed(name, error, delay);
      if (delay === undefined) this.#journal.append({ ...slot, status: "failed", value });
      else this.#journal.append({ ...slot, status: "retrying", value }, { name, kind: "backoff", attempt, delay });
    } finally {
      this.#journal.leave();
    }
  }

  async #execute(step: StepAttempt, fn: (step: Step) => unknown): Promise<unknown> {
    if (this.#journal.halted) throw this.#host.ctx.signal.reason;
    this.#executing.add(step);
    try {
      return await insideStep.run(this, fn, step);
    } finally {
      this.#executing.delete(step);
      this.#conditions.check();
    }
  }

  #unpack(entry: Recorded): unknown {
    if (entry.status === "completed")
      return this.#toolkit.serializer.decode(entry.value, `the result of "${entry.name}"`);
    const error = this.#errorOf(entry);
    this.memoised.set(error, entry);
    throw error;
  }

  #errorOf({ name, status, value }: Recorded): Error {
    if (status === "timed-out") return new WaitTimeoutError(`No event came for "${name}" within its timeout`);
    if (status === "cancelled") return new CancelledError(`The child run of "${name}" was cancelled`);
    if (status === "missing") return new NotFoundError(`The child run of "${name}" was deleted`);
    if (status === "taken") return new PermanentError(`The id for the child run of "${name}" is taken by another run`);
    return this.#toolkit.serializer.decodeError(value);
  }
}
