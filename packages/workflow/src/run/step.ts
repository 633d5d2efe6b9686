import { createHash } from "node:crypto";
import { TimeoutError } from "@scallion/kernel";
import { within } from "@scallion/runtime";
import type { ClaimedRun } from "../store.ts";
import type { Step } from "./context.ts";

/** One attempt at a step. Its key and its signal are made on first read, since most steps read neither. */
export class StepAttempt implements Step {
  readonly name: string;
  readonly attempt: number;
  readonly #run: ClaimedRun;
  #controller: AbortController | undefined;
  #abort: { readonly reason: unknown } | undefined;

  constructor(run: ClaimedRun, name: string, attempt: number) {
    this.name = name;
    this.attempt = attempt;
    this.#run = run;
  }

  /** A hash, because APIs limit the length. The time tells this run from a deleted one that had its id. */
  get idempotencyKey(): string {
    const { id, createdAt } = this.#run;
    return createHash("sha256")
      .update(JSON.stringify([id, createdAt, this.name]))
      .digest("hex")
      .slice(0, 32);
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
