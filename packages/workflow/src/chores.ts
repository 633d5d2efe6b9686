// What workers do for a schema besides running workflows. None of it passes through middleware.
import { Alarm, detached, type Intake, looped, type Serializer } from "@scallion/runtime";
import type { TriggerName, WorkflowStore } from "./store.ts";
import { type Armed, trigger } from "./triggers.ts";

export interface ChoreParts {
  readonly store: WorkflowStore;
  readonly intake: Pick<Intake<never>, "draft" | "prepare">;
  readonly serializer: Serializer;
  readonly retention: number | undefined;
  readonly deadLetterRetention: number | undefined;
  /** Whether this process has a worker running. */
  working(): boolean;
  warn(error: unknown): void;
}

const LONGEST_PAUSE = 60_000;
/** About how long a transaction takes to commit. */
export const LOOK_AGAIN_IN = 10;

export class Chores {
  readonly #parts: ChoreParts;
  readonly #triggers = new Map<string, Armed>();
  /** Acts on nudges, and starts the runs that events have triggered, until there are none. */
  readonly dispatch: () => Promise<void> = looped(() => this.#dispatchSome());
  readonly #alarm = new Alarm(() => this.#parts.working() && this.dispatchSoon());
  #nextSweep = 0;

  constructor(parts: ChoreParts) {
    this.#parts = parts;
  }

  get triggers(): TriggerName[] {
    return [...this.#triggers.values()].map(({ event, order }) => ({
      event: event.name,
      workflow: order.contract.name,
    }));
  }

  arm(armed: Armed): void {
    this.#triggers.set(`${armed.order.contract.name}\0${armed.event.name}`, armed);
  }

  dispatchSoon(): void {
    this.dispatch().catch(this.#parts.warn);
  }

  /** Removes what is past its retention, if it is time to look. */
  sweepSoon(): void {
    const { retention, deadLetterRetention, warn } = this.#parts;
    const shortest = Math.min(retention ?? Number.POSITIVE_INFINITY, deadLetterRetention ?? Number.POSITIVE_INFINITY);
    if (shortest === Number.POSITIVE_INFINITY || performance.now() < this.#nextSweep) return;
    this.#nextSweep = Number.POSITIVE_INFINITY;
    const plan = () => {
      this.#nextSweep = performance.now() + Math.min(LONGEST_PAUSE, shortest / 10);
    };
    void detached(() => this.#sweep().catch(warn).finally(plan));
  }

  async #dispatchSome(): Promise<boolean> {
    const { store, intake, serializer, working } = this.#parts;
    const { any, lookAgain } = await store.takeNudges();
    if (lookAgain) this.#alarm.set(LOOK_AGAIN_IN);
    const deliveries = this.#triggers.size > 0 ? await store.deliveries(this.triggers) : [];
    const triggered = deliveries.map((each) =>
      trigger(each, this.#triggers.get(`${each.workflow}\0${each.event}`) as Armed, intake, serializer),
    );
    if (triggered.length > 0) await store.deliver(await Promise.all(triggered));
    return (any || triggered.length > 0) && working();
  }

  async #sweep(): Promise<void> {
    const { store, retention, deadLetterRetention, working } = this.#parts;
    for await (const _ of store.sweep({ retention, deadLetterRetention })) if (!working()) return;
  }
}
