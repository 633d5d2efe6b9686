import { type Ctx, type StepInfo, TimeoutError } from "@scallion/kernel";
import { Conditions, within } from "@scallion/runtime";
import type { Slot } from "../store.ts";
import type { Step } from "./context.ts";

/** One attempt at a step. Its key and its signal are made on first read, since most steps read neither. */
export class StepAttempt implements Step {
  readonly name: string;
  readonly attempt: number;
  readonly #slot: Slot;
  readonly #keys: { idempotencyKeyOf(slot: Slot): string };
  #controller: AbortController | undefined;
  #abort: { readonly reason: unknown } | undefined;

  constructor(slot: Slot, keys: { idempotencyKeyOf(slot: Slot): string }) {
    this.name = slot.name;
    this.attempt = slot.attempt;
    this.#slot = slot;
    this.#keys = keys;
  }

  get idempotencyKey(): string {
    return this.#keys.idempotencyKeyOf(this.#slot);
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abort) this.#controller.abort(this.#abort.reason);
    return this.#controller.signal;
  }

  abort(reason: unknown): void {
    this.#abort ??= { reason };
    this.#controller?.abort(reason);
  }

  /** Rejects at the timeout, whether or not the step heeds its signal. */
  limit(running: Promise<unknown>, timeout: number | undefined): Promise<unknown> {
    if (timeout === undefined) return running;
    return within(timeout, running, () => {
      const error = new TimeoutError(`The step "${this.name}" ran past its timeout of ${timeout} ms`);
      this.abort(error);
      throw error;
    });
  }
}

/** That attempt as `aroundStep` hooks see it. It is no literal, for the reason that `ClaimedItem` gives. */
export class HookedStep implements StepInfo {
  readonly name: string;
  readonly attempt: number;
  readonly undo: boolean;
  readonly ctx: Ctx;

  constructor({ name, attempt, kind }: Slot, ctx: Ctx) {
    this.name = name;
    this.attempt = attempt;
    this.undo = kind === "undo";
    this.ctx = ctx;
  }
}

/** The steps of one pass whose code is running, even past their timeout. */
export class StepsInFlight {
  /** Set once the run is ending. No step starts after that. */
  aborted: { readonly reason: unknown } | undefined;
  readonly #running = new Set<StepAttempt>();
  readonly #conditions = new Conditions();

  add(step: StepAttempt): void {
    if (this.aborted) throw this.aborted.reason;
    this.#running.add(step);
  }

  delete(step: StepAttempt): void {
    this.#running.delete(step);
    this.#conditions.check();
  }

  /** Signals them, and resolves once their code has stopped. */
  abort(reason: unknown): Promise<void> {
    this.aborted ??= { reason };
    for (const step of this.#running) step.abort(reason);
    return this.#conditions.until(() => this.#running.size === 0);
  }
}
