import type { Shift, StopOptions, Stopped, Worker } from "./worker.ts";

/** Several workers as one. */
export class Crew implements Worker {
  readonly #shifts: readonly Shift[];

  constructor(shifts: readonly Shift[]) {
    this.#shifts = shifts;
  }

  /** If one of them fails to start, the others are stopped. */
  static async of(starting: ReadonlyArray<Promise<Shift>>): Promise<Crew> {
    const starts = await Promise.allSettled(starting);
    const crew = new Crew(starts.flatMap((start) => (start.status === "fulfilled" ? [start.value] : [])));
    const failure = starts.find((start) => start.status === "rejected");
    if (!failure) return crew;
    await crew.stop({ timeout: 0 });
    throw failure.reason;
  }

  setConcurrency(concurrency: number): void {
    for (const shift of this.#shifts) shift.setConcurrency(concurrency);
  }

  /** Resolves once a whole round of the lanes has found nothing to do, since one lane's work can feed another. */
  async drained(catchUp: () => Promise<unknown>): Promise<void> {
    const lanes = () => this.#shifts.flatMap((shift) => shift.lanes);
    const claimed = () => lanes().reduce((sum, lane) => sum + lane.claimed, 0);
    await Promise.all(this.#shifts.map((shift) => shift.beginDrain()));
    // What was claimed before the first round may still leave something to catch up on.
    for (let before = -1, rounds = 0; before !== claimed() || rounds < 2; rounds++) {
      before = claimed();
      await catchUp();
      await Promise.all(lanes().map((lane) => lane.quiet()));
    }
  }

  async stop(options?: StopOptions): Promise<Stopped> {
    const reports = await Promise.all(this.#shifts.map((shift) => shift.stop(options)));
    return { abandoned: reports.flatMap((report) => report.abandoned) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
  }
}
