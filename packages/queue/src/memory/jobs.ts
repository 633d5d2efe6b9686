import {
  type NewWork,
  type Original,
  type Placement,
  type Settlement,
  type StoredSchedule,
  TOKEN_TTL,
} from "@scallion/runtime";
import { type Attendant, Expiring, Timeline } from "@scallion/runtime/memory";
import type { StoreSettings } from "../options.ts";
import { Backlog } from "./backlog.ts";
import { type Ending, MemoryJob } from "./job.ts";
import { MemoryPins } from "./pins.ts";

/** One queue's data, and each way that a job can move. `catchUp` must come before any of them. */
export class Jobs {
  readonly byId = new Map<string, MemoryJob>();
  readonly backlog = new Backlog();
  /** Oldest first. */
  readonly dead = new Set<MemoryJob>();
  readonly schedules = new Map<string, StoredSchedule>();
  /** The schedules' names, by the time that their next tick may be taken. */
  readonly ticks = new Timeline<string>();
  readonly pins = new MemoryPins();
  /** For each token, the id of the job that its first send came to. */
  readonly tokens = new Expiring<string>();
  readonly workers = new Set<Attendant>();
  readonly listeners = new Set<(ids: readonly string[]) => void>();
  /** How many jobs have ever ended in each way. */
  readonly totals = { completed: 0, failed: 0, cancelled: 0, expired: 0 };
  readonly #scheduled = new Timeline<MemoryJob>();
  readonly #deadlines = new Timeline<MemoryJob>();
  /** Those that ended in any other way than dead, oldest first. */
  readonly #ended = new Set<MemoryJob>();
  readonly #identities = new Map<string, MemoryJob>();
  readonly #throttles = new Expiring<string>();
  #count = 0;
  #now = 0;

  /** When a job is next due or expires. */
  get nextChange(): number {
    return Math.min(this.#scheduled.next, this.#deadlines.next);
  }

  /** Does what the passing of time has brought. */
  catchUp(now: number): void {
    this.#now = now;
    for (const job of this.#deadlines.takeDue(now)) {
      if (job.held) job.overdue = true;
      else this.#finish(job, "expired");
    }
    for (const job of this.#scheduled.takeDue(now)) this.#makeDue(job);
  }

  wake(except?: Attendant): void {
    for (const worker of this.workers) if (worker !== except) worker.wake();
  }

  announce({ id }: MemoryJob): void {
    for (const listener of this.listeners) listener([id]);
  }

  /** Gives the job that it duplicates, if it does. */
  add(work: NewWork): Original | undefined {
    const { name, placement: { token, holder } = {} } = work;
    const repeated = token && this.tokens.get(token, this.#now);
    if (repeated) return { id: repeated, name };
    const taken = this.byId.get(work.id);
    if (taken && taken.name !== name) return { id: taken.id, name: taken.name };
    const id = taken?.id ?? (work.placement?.dedupe && this.#dedupe(work, work.placement));
    if (token) this.tokens.set(token, id ?? work.id, this.#now + TOKEN_TTL.guarding);
    if (id) return { id, name };
    if (holder) this.pins.pin(work.id, holder);
    this.#place(work);
    return undefined;
  }

  /** Ends a claim that stood. */
  settle(job: MemoryJob, { to, value = "", attempt = 1, delay = 0 }: Settlement): void {
    job.held = undefined;
    if (to === "failed" || to === "retrying") job.recordFailure(attempt, value, this.#now);
    if (to === "completed" || to === "failed") this.#finish(job, to, value);
    else if (job.overdue) this.#finish(job, "expired");
    else if (to !== "retrying") this.backlog.linesOf(job).add(job);
    else {
      if (!job.plain) this.backlog.linesOf(job).keepPlace(job);
      this.#makeDueAt(job, this.#now + delay);
    }
  }

  /** Gives false if it had ended. */
  cancel(job: MemoryJob): boolean {
    if (job.ending) return false;
    this.#finish(job, "cancelled");
    this.wake();
    return true;
  }

  remove(job: MemoryJob): void {
    this.cancel(job);
    this.dead.delete(job);
    this.#ended.delete(job);
    this.byId.delete(job.id);
  }

  replay(job: MemoryJob, body = job.body): void {
    this.dead.delete(job);
    this.pins.recall(job.id);
    Object.assign(job, { body, attempts: 0, overdue: false, ending: undefined, progress: undefined });
    this.#makeDue(job);
    this.wake();
  }

  /** Removes the jobs that ended longer ago than their retention. */
  sweep({ retention, deadLetterRetention = Number.POSITIVE_INFINITY }: StoreSettings): void {
    const sweep = (jobs: Set<MemoryJob>, age: number) => {
      for (const job of jobs) {
        if ((job.ending as Ending).at > this.#now - age) return;
        if (!this.pins.has(job.id)) this.remove(job);
      }
    };
    sweep(this.#ended, retention);
    sweep(this.dead, deadLetterRetention);
  }

  /** Gives the id of the job that stands for this one, if there is any. */
  #dedupe(work: NewWork, { dedupe, identity = "", period = 0 }: Placement): string | undefined {
    if (dedupe === "throttle") {
      const first = this.#throttles.get(identity, this.#now);
      if (!first) this.#throttles.set(identity, work.id, this.#now + period);
      return first;
    }
    const original = this.#identities.get(identity);
    if (!original || dedupe === "unique") return original?.id;
    if (original.status !== "scheduled" || original.attempts > 0) return undefined;
    this.#withdraw(original);
    this.#place({ ...work, id: original.id });
    return original.id;
  }

  #place(work: NewWork): void {
    const { runAt, delay = 0, expiresIn, dedupe, identity } = work.placement ?? {};
    const job = new MemoryJob(work, ++this.#count, this.#now);
    this.byId.set(job.id, job);
    if (identity && dedupe !== "throttle") {
      job.identity = identity;
      this.#identities.set(identity, job);
    }
    if (expiresIn) this.#deadlines.set(job, this.#now + expiresIn);
    this.#makeDueAt(job, runAt ?? this.#now + delay);
  }

  #makeDueAt(job: MemoryJob, time: number): void {
    job.dueAt = time;
    if (time > this.#now) this.#scheduled.set(job, time);
    else this.#makeDue(job);
  }

  #makeDue(job: MemoryJob): void {
    job.dueAt = undefined;
    if (job.plain) job.rank = ++this.#count;
    this.backlog.linesOf(job).add(job);
  }

  /** Takes an open job out of wherever it is. */
  #withdraw(job: MemoryJob): void {
    job.held?.by.revoke(job.held.claim);
    job.held = job.dueAt = undefined;
    this.backlog.linesOf(job).delete(job);
    this.#scheduled.delete(job);
    this.#deadlines.delete(job);
  }

  /** The one exit. */
  #finish(job: MemoryJob, status: Ending["status"], value = ""): void {
    this.#withdraw(job);
    job.ending = { status, value, at: this.#now, number: ++this.#count };
    this.totals[status]++;
    (status === "failed" ? this.dead : this.#ended).add(job);
    if (job.identity && this.#identities.get(job.identity) === job) this.#identities.delete(job.identity);
    this.pins.arrive(job.id, this.#now);
    this.announce(job);
  }
}
