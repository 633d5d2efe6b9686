import { CancelledError, type Ctx, PermanentError, ReleasedError, ScallionError } from "@scallion/kernel";
import { around, type Ending, isThenable, type MaybePromise } from "@scallion/kernel/engine";
import {
  ABORT_GRACE,
  type Charge,
  Execution,
  type Loss,
  type Receiver,
  type Route,
  type Settlement,
} from "@scallion/runtime";
import type { Workflow } from "../contract.ts";
import type { Checkpoint, Checkpointed, ClaimedRun, RunSettlement, RunSource, Slot } from "../store.ts";
import { HookedStep } from "./attempt.ts";
import { Journal, type JournalHost } from "./journal.ts";
import { addOperations } from "./operations.ts";
import { never, Pass, type PassHost, type Toolkit } from "./pass.ts";
import { Unwinder } from "./undo.ts";

/** What the runs that one lane claims share. */
export interface Workbench {
  readonly source: RunSource;
  readonly toolkit: Toolkit;
  /** The worker is shutting down. */
  stopping: boolean;
}

/** One for all runs: it carries nothing of any, and a stack trace is costly. */
const SUSPENDED = new ScallionError("The run is suspended until one of its waits is answered");
const INPUT: Slot = { name: "", kind: "input", attempt: 1 };
const EDITED_INPUT: Slot = { ...INPUT, attempt: 2 };
/** How long a run whose code does not fit its history waits for a deploy before it is tried again. */
const PARK_TIME = 60_000;
const DEEPEST_CAUSE = 8;

/** One attempt at a run, or one resume: the handler replays its history, then goes on until it ends or suspends. */
export class RunExecution extends Execution<ClaimedRun> implements JournalHost, PassHost {
  readonly workflow: Workflow;
  readonly #source: RunSource;
  readonly #journal: Journal;
  readonly #pass: Pass;
  readonly #resumed: boolean;
  #leaveHandler: ((result: unknown) => void) | undefined;
  /** After a cancel, resolves once the steps in flight are stored. */
  #windingDown: Promise<void> | undefined;
  /** Set once the undos are all done: how the run ends. */
  #undone: Ending | undefined;
  #parked = false;

  constructor(run: ClaimedRun, route: Route, workflow: Workflow, workbench: Workbench) {
    super(run, route);
    this.workflow = workflow;
    this.#source = workbench.source;
    this.#resumed = run.history.length + run.waits.length > 0;
    this.#journal = new Journal(run, this);
    this.#pass = new Pass(run, this.#journal, this, workbench.toolkit);
    if (run.undoing) this.#pass.unwinder = new Unwinder(this.#pass);
    const checkpoint = () => (workbench.stopping ? this.#stepAside() : Promise.resolve());
    addOperations(this.ctx, this.#pass, this.#resumed, checkpoint);
  }

  get ctx(): Ctx {
    return this.chain.ctx;
  }

  write(checkpoint: Checkpoint, receiver: Receiver<Checkpointed>): void {
    this.#source.checkpoint(checkpoint, receiver);
  }

  rest(waiting: boolean): void {
    if (waiting) this.interrupt("suspended", SUSPENDED);
    else this.#pass.unwinder?.rest();
  }

  cancel(): void {
    super.abort("cancelled");
  }

  lose(loss: Loss): void {
    this.#journal.halt();
    this.abort(loss);
  }

  warn(err: unknown): void {
    this.ctx.logger.warn({ err }, "A checkpoint failed, and is being resent");
  }

  aroundStep(slot: Slot, core: () => Promise<unknown>): Promise<unknown> {
    const layers = this.chain.hooks.aroundStep;
    return layers.length > 0 ? around(layers, new HookedStep(slot, this.ctx), core) : core();
  }

  stepFailed({ name, kind }: Slot, error: unknown, delay: number | undefined): void {
    this.logFailure(`The ${kind} "${name}"`, error, delay);
    this.report(error, delay, name);
  }

  park(reason: string): void {
    this.#parked = true;
    this.ctx.logger.error(`The run is parked until a deploy makes its code fit its history: ${reason}`);
    this.interrupt("released", new ReleasedError(`The run is parked: ${reason}`));
  }

  /** A run parses once. If the schema changed the input, by a default or a transform, every resume gets that. */
  override validate(input: unknown): MaybePromise<unknown> {
    const { serializer } = this.route.environment;
    const subject = `the parsed input of "${this.name}"`;
    const kept = this.#journal.find(INPUT);
    if (kept) return serializer.decode(kept.value, subject);
    if (!this.route.input || (this.#resumed && !this.#journal.has(EDITED_INPUT))) return input;
    const keep = (parsed: unknown) => {
      const value = serializer.encode(parsed, subject);
      if (value !== this.item.body) this.#journal.setPreface({ ...INPUT, status: "completed", value });
      return parsed;
    };
    const parsed = super.validate(input);
    return isThenable(parsed) ? parsed.then(keep) : keep(parsed);
  }

  /** After an abort, this settles once the steps in flight have stopped, so they keep the slot. */
  override handle(input: unknown, ctx: Ctx): Promise<unknown> {
    const { unwinder, steps } = this.#pass;
    const run = async () => {
      try {
        const begin = () => this.#pass.begin(() => super.handle(input, ctx));
        return await (unwinder ? this.#unwind(unwinder, begin) : begin());
      } catch (error) {
        if (this.#isFinal(error)) void steps.abort(error);
        throw error;
      } finally {
        await this.#journal.close();
      }
    };
    return new Promise((resolve, reject) => {
      this.#leaveHandler = resolve;
      run().then(resolve, reject);
    });
  }

  /** A shutdown does not wait for a cancelled run's steps. One with an undo is then in doubt, as after a crash. */
  override abort(loss: Loss): void {
    if (loss === "released") this.#journal.halt();
    super.abort(loss);
  }

  override onAbort(reason: unknown): void {
    const stopped = this.#pass.steps.abort(reason);
    if (reason instanceof CancelledError) this.#windingDown = this.#journal.close(ABORT_GRACE);
    else this.#journal.halt();
    void (this.#windingDown ?? stopped).then(this.#leaveHandler);
  }

  protected override conclude(ending: Ending): void {
    const conclude = () => super.conclude(this.#undone ?? ending);
    if (this.#windingDown) void this.#windingDown.then(conclude);
    else conclude();
  }

  protected override finish(result: unknown): MaybePromise<string> {
    if (this.item.undoing) throw new PermanentError("A middleware returned before the run's undos were done");
    return super.finish(result);
  }

  protected override charge(error: unknown): Charge {
    // A stored error would be thrown again at every retry.
    const from = this.#pass.memoised.get(error);
    return {
      attempt: this.#journal.progressed ? 1 : this.attempt,
      final: from !== undefined || this.#undone !== undefined,
      reported: from?.kind === "step" || from?.kind === "undo" || this.#undone !== undefined,
    };
  }

  protected override logFailure(what: string, error: unknown, delay: number | undefined): void {
    if (!this.#undone) super.logFailure(what, error, delay);
  }

  protected override describe(settlement: Settlement, error: unknown): RunSettlement {
    this.#journal.halt();
    const culprit = settlement.to === "failed" ? this.#culpritOf(error) : undefined;
    const more = { parent: this.item.parent, began: true, culprit, undone: this.#undone && true } as const;
    return Object.assign(settlement, more, this.#parked && { delay: PARK_TIME });
  }

  /** Ends the pass as the run itself will end, so that middleware sees that outcome. */
  async #unwind(unwinder: Unwinder, replayHandler: () => unknown): Promise<never> {
    const { ending, value } = this.item.undoing as NonNullable<ClaimedRun["undoing"]>;
    await unwinder.run(replayHandler);
    const error =
      ending === "cancelled"
        ? new CancelledError("The work was cancelled")
        : this.route.environment.serializer.decodeError(value ?? "");
    this.#undone = { outcome: ending, value: error };
    if (ending === "cancelled") this.interrupt(ending, error);
    throw error;
  }

  #isFinal(error: unknown): boolean {
    const { final, attempt } = this.charge(error);
    return final || error instanceof PermanentError || attempt >= this.route.policy.attempts;
  }

  async #stepAside(): Promise<never> {
    await this.#journal.close();
    this.abort("released");
    return never();
  }

  #culpritOf(error: unknown): string | undefined {
    for (let depth = 0, cause = error; depth < DEEPEST_CAUSE && cause instanceof Error; depth++, cause = cause.cause) {
      const from = this.#pass.memoised.get(cause);
      if (from) return from.name;
    }
    return undefined;
  }
}

/** A run's part in a batch, which has no steps. */
export class BatchedRun extends Execution<ClaimedRun> {
  override decode(): unknown {
    if (this.item.undoing) throw new PermanentError("The run has steps to undo, which a batch handler cannot do");
    return super.decode();
  }

  protected override describe(settlement: Settlement): RunSettlement {
    return Object.assign(settlement, { parent: this.item.parent, began: true } as const);
  }
}
