import type { Item, Settlement, WorkerInfo } from "@scallion/runtime";
import { type Connection, type Haul, MemorySource } from "@scallion/runtime/memory";
import type { StoreSettings } from "../options.ts";
import type { Demand, JobSource, Report } from "../store.ts";
import type { MemoryJob } from "./job.ts";
import type { Jobs } from "./jobs.ts";
import { tickIn } from "./schedules.ts";

export class MemoryJobSource extends MemorySource<MemoryJob, Item> implements JobSource {
  readonly label: string;
  readonly #jobs: Jobs;
  readonly #demand: Demand;
  readonly #settings: StoreSettings;

  constructor(jobs: Jobs, connection: Connection, demand: Demand, settings: StoreSettings) {
    super(connection);
    this.label = `the queue "${settings.name}"`;
    this.#jobs = jobs;
    this.#demand = demand;
    this.#settings = settings;
  }

  get info(): WorkerInfo {
    return this.describe(this.#demand.rules(), this.#demand.limits);
  }

  report(report: Report): Promise<void> {
    return this.connection.call(() => {
      const job = this.heldBy(report);
      if (!job) return;
      job.progress = report.value;
      this.#jobs.announce(job);
    });
  }

  protected enter(): void {
    this.#jobs.workers.add(this);
  }

  protected exit(): void {
    this.#jobs.workers.delete(this);
  }

  protected wakeOthers(): void {
    this.#jobs.wake(this);
  }

  protected claim(haul: Haul): void {
    const { rules, limits } = this.#demand;
    this.#jobs.catchUp(haul.now);
    for (const { job, limited, release } of this.#jobs.backlog.take(rules(), limits, haul)) {
      const { name, envelope, body } = job;
      const claim = this.hold(job.id, job, release);
      job.held = { by: this, claim };
      haul.items.push({ ...claim, name, attempt: job.attempts + 1, suspect: false, limited, envelope, body });
    }
    haul.expect(this.#jobs.nextChange);
  }

  protected apply(job: MemoryJob, settlement: Settlement, now: number): boolean {
    this.#jobs.catchUp(now);
    this.#jobs.settle(job, settlement);
    return true;
  }

  protected doChores(now: number): string[] {
    const jobs = this.#jobs;
    jobs.catchUp(now);
    jobs.sweep(this.#settings);
    this.#demand.expectTick(tickIn(jobs, now));
    const handled = new Set([...jobs.workers].flatMap(({ info }) => info.names));
    return jobs.backlog.names.filter((name) => !handled.has(name));
  }
}
