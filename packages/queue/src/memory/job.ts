import type { Claim, NewWork, Standing, Status } from "@scallion/runtime";
import type { Attendant } from "@scallion/runtime/memory";
import type { StoredJob } from "../store.ts";

export interface Ending {
  readonly status: Exclude<Standing["status"], "open" | "missing">;
  readonly at: number;
  /** Rises with each ending in the queue. */
  readonly number: number;
  /** The encoded result or error. */
  readonly value: string;
}

const ERRORS_KEPT = 20;

/** All that is kept about one job. */
export class MemoryJob {
  readonly id: string;
  readonly name: string;
  readonly key: string | undefined;
  readonly priority: number;
  readonly sentAt: number;
  readonly envelope: string;
  body: string;
  rank: number;
  /** The attempts that have failed since it was sent or replayed. */
  attempts = 0;
  failures: StoredJob["failures"] = [];
  progress: string | undefined;
  identity: string | undefined;
  /** It was running when its time ran out. */
  overdue = false;
  /** At most one of these three is set, and none while it is queued. */
  dueAt: number | undefined;
  held: { readonly by: Attendant; readonly claim: Claim } | undefined;
  ending: Ending | undefined;

  constructor({ id, name, envelope, body, placement }: NewWork, rank: number, now: number) {
    this.id = id;
    this.name = name;
    this.key = placement?.key;
    this.priority = placement?.priority ?? 0;
    this.sentAt = now;
    this.envelope = envelope;
    this.body = body;
    this.rank = rank;
  }

  /** With neither key nor priority, it has no place to keep, and rejoins the queue at the back. */
  get plain(): boolean {
    return this.key === undefined && this.priority === 0;
  }

  get status(): Status {
    return this.ending?.status ?? (this.held ? "running" : this.dueAt === undefined ? "queued" : "scheduled");
  }

  get standing(): Standing {
    return { status: this.ending?.status ?? "open", value: this.ending?.value, progress: this.progress };
  }

  get stored(): StoredJob {
    const { id, name, status, key, priority, envelope, body, progress, sentAt, dueAt, failures } = this;
    const record = { id, name, key, priority, sentAt, envelope, body };
    return { ...record, status, progress, failures, dueAt, endedAt: this.ending?.at, worker: this.held?.by.id };
  }

  recordFailure(attempt: number, error: string, at: number): void {
    this.attempts = attempt;
    this.failures = [...this.failures, { attempt, at, error }].slice(-ERRORS_KEPT);
  }
}
