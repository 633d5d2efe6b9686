import type { Ctx } from "@scallion/kernel";
import type { MaybePromise } from "@scallion/kernel/engine";
import { Execution, type Item, type Route } from "@scallion/runtime";
import type { JobSource } from "./store.ts";

/** The ctx of one attempt at a job. */
export interface TaskCtx<Input = unknown, Metadata = unknown> extends Ctx {
  readonly kind: "task";
  readonly input: Input;
  readonly metadata: Metadata | undefined;
  /** Stores a value for callers to read and follow. It need not be awaited, and an outage does not fail it. */
  readonly progress: (value: unknown) => Promise<void>;
}

export const TASK_KEYS = ["progress"];

/** One attempt at a job. */
export class JobExecution extends Execution {
  readonly #source: JobSource;
  /** The latest progress that is not on its way yet. A handler that reports in a tight loop replaces it. */
  #unsent: string | undefined;
  #sending: Promise<void> | undefined;

  constructor(job: Item, route: Route, source: JobSource) {
    super(job, route);
    this.#source = source;
    (this.chain.ctx as Ctx & { progress: TaskCtx["progress"] }).progress = (value) => this.#report(value);
  }

  /** The fence would refuse progress that came after the result. */
  protected override finish(result: unknown): MaybePromise<string> {
    return this.#sending ? this.#sending.then(() => super.finish(result)) : super.finish(result);
  }

  #report(value: unknown): Promise<void> {
    this.#unsent = this.route.environment.serializer.encode(value, `the progress of "${this.name}"`);
    this.#sending ??= this.#send();
    return this.#sending;
  }

  async #send(): Promise<void> {
    const { id, token } = this.item;
    for (let value = this.#unsent; value !== undefined; value = this.#unsent) {
      this.#unsent = undefined;
      await this.#source
        .report({ id, token, value })
        .catch((err) => this.chain.ctx.logger.warn({ err }, "Progress could not be stored"));
    }
    this.#sending = undefined;
  }
}
