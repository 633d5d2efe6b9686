import type { StopOptions, Stopped, Worker } from "./worker.ts";

/** Several workers as one. */
export class Crew implements Worker {
  readonly #workers: readonly Worker[];

  constructor(workers: readonly Worker[]) {
    this.#workers = workers;
  }

  setConcurrency(concurrency: number): void {
    for (const worker of this.#workers) worker.setConcurrency(concurrency);
  }

  async stop(options?: StopOptions): Promise<Stopped> {
    const reports = await Promise.all(this.#workers.map((worker) => worker.stop(options)));
    return { abandoned: reports.flatMap((report) => report.abandoned) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
  }
}
