import { type Ctx, ReleasedError, ScallionError } from "@scallion/kernel";
import { around, isThenable, type MaybePromise } from "@scallion/kernel/engine";
import { type Charge, Execution, type Route, type Settlement } from "@scallion/runtime";
import type { ClaimedRun, RunSettlement, RunSource, Slot } from "../store.ts";
import type { Operations } from "./context.ts";
import { Journal } from "./journal.ts";
import { RunOperations, type Toolkit } from "./operations.ts";

/** One for all runs: it carries nothing of any, and a stack trace is costly. */
const SUSPENDED = new ScallionError("The run is suspended until one of its waits is answered");
const INPUT: Slot = { name: "", kind: "input", attempt: 1 };
/** How long a run whose code does not fit its history waits for a deploy before it is tried again. */
const PARK_TIME = 60_000;
const DEEPEST_CAUSE = 8;

/** One attempt at a run, or one resume: the handler replays its history, then goes on until it ends or suspends. */
export class RunExecution extends Execution<ClaimedRun> {
  readonly #journal: Journal;
  readonly #operations: RunOperations;
  readonly #resumed: boolean;
  #leaveHandler: ((result: unknown) => void) | undefined;
  #parked = false;

  constructor(run: ClaimedRun, route: Route, source: RunSource, toolkit: Toolkit) {
    super(run, route);
    const { ctx, hooks } = this.chain;
    this.#resumed = run.history.length + run.waits.length > 0;
    this.#journal = new Journal(run, {
      write: (checkpoint) => source.checkpoint(checkpoint),
      suspend: () => this.interrupt("suspended", SUSPENDED),
      lose: (loss) => this.abort(loss),
      warn: (err) => ctx.logger.warn({ err }, "A checkpoint failed, and is being resent"),
    });
    const operations = new RunOperations(
      run,
      this.#journal,
      {
        ctx,
        aroundStep: (step, core) => (hooks.aroundStep.length > 0 ? around(hooks.aroundStep, step, core) : core()),
        stepFailed: (name, error, delay) => {
          this.logFailure(`The step "${name}"`, error, delay);
          this.report(error, delay, name);
        },
        park: (reason) => this.#park(reason),
      },
      toolkit,
    );
    this.#operations = operations;
    Object.assign(ctx, { resumed: this.#resumed, createdAt: new Date(run.createdAt) }, {
      step: (name, fn, options) => awaitedLater(operations.step(name, fn, options)),
      sleep: (name, duration) => awaitedLater(operations.sleep(name, duration)),
      waitForEvent: (name, event, options) => awaitedLater(operations.waitForEvent(name, event, options)),
      invokeAndWait: (name, workflow, input, options) =>
        awaitedLater(operations.invokeAndWait(name, workflow, input, options)),
    } satisfies Operations);
  }

  /** A run parses once. If the schema changed the input, by a default or a transform, every resume gets that. */
  override validate(input: unknown): MaybePromise<unknown> {
    const { serializer } = this.route.environment;
    const subject = `the parsed input of "${this.name}"`;
    const kept = this.#journal.find(INPUT);
    if (kept) return serializer.decode(kept.value, subject);
    if (this.#resumed || !this.route.input) return input;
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
    const run = async () => {
      try {
        return await super.handle(input, ctx);
      } finally {
        await this.#journal.close();
      }
    };
    return new Promise((resolve, reject) => {
      this.#leaveHandler = resolve;
      run().then(resolve, reject);
    });
  }

  onAbort(reason: unknown): void {
    this.#journal.halt();
    void this.#operations.abort(reason).then(this.#leaveHandler);
  }

  protected override charge(error: unknown): Charge {
    // A stored error would be thrown again at every retry.
    const from = this.#operations.memoised.get(error);
    return {
      attempt: this.#journal.progressed ? 1 : this.attempt,
      final: from !== undefined,
      reported: from?.kind === "step",
    };
  }

  protected override describe(settlement: Settlement, error: unknown): RunSettlement {
    this.#journal.halt();
    const culprit = settlement.to === "failed" ? this.#culpritOf(error) : undefined;
    return Object.assign(settlement, { parent: this.item.parent, culprit }, this.#parked && { delay: PARK_TIME });
  }

  #culpritOf(error: unknown): string | undefined {
    for (let depth = 0, cause = error; depth < DEEPEST_CAUSE && cause instanceof Error; depth++, cause = cause.cause) {
      const from = this.#operations.memoised.get(cause);
      if (from) return from.name;
    }
    return undefined;
  }

  #park(reason: string): void {
    this.#parked = true;
    this.chain.ctx.logger.error(`The run is parked until a deploy makes its code fit its history: ${reason}`);
    this.interrupt("released", new ReleasedError(`The run is parked: ${reason}`));
  }
}

/** A handler may begin several operations and await them in turn. One that fails early must not end the process. */
function awaitedLater(operation: Promise<unknown>): Promise<never> {
  operation.catch(() => {});
  return operation as Promise<never>;
}
