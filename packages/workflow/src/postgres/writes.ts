import type { DueSchedules, NewWork, Original, ScheduleStore, StoredSchedule } from "@scallion/runtime";
import type { EventVerdict, NewEvent, NewRun, Writes } from "../store.ts";
import type { Caller } from "./database.ts";
import type { Notifier } from "./notifier.ts";
import { type DuplicateRow, toNewRow, toOriginal } from "./rows.ts";

/** The runs that a call cancelled, and the workers that hold them. */
export interface Cancelled {
  readonly ids: readonly string[];
  readonly workers: readonly string[];
}

const TICKS_IN_A_CALL = 100;

/** In a user's transaction there is no `notifier`: the functions notify, and Postgres holds that until the commit. */
export class PostgresWrites implements Writes {
  readonly #caller: Caller;
  readonly #notifier: Notifier | undefined;

  readonly schedules: ScheduleStore = {
    now: async () => (await this.#lease(0, 0)).now,
    put: (schedule) => this.#caller.write("put_schedule", { schedule }),
    remove: (name) => this.#caller.write("put_schedule", { name }),
    list: () => this.#caller.read<StoredSchedule[]>("list_schedules", {}),
    lease: (ms) => this.#lease(TICKS_IN_A_CALL, ms),
    fire: async (tick, run) => {
      await this.#caller.read("fire_tick", { ...tick, run: toNewRow(run) });
      this.#notifier?.tell("work");
    },
  };

  constructor(caller: Caller, notifier?: Notifier) {
    this.#caller = caller;
    this.#notifier = notifier;
  }

  async add(runs: readonly NewRun[]): Promise<ReadonlyMap<number, Original>> {
    const args = { runs: runs.map(toNewRow) };
    const { duplicates } = await this.#caller.writeAndWake<{ duplicates: DuplicateRow[] }>("start_runs", args);
    return new Map(duplicates.map((row) => [row[0], toOriginal(row)]));
  }

  async emit(events: readonly NewEvent[]): Promise<readonly EventVerdict[]> {
    const reply = await this.#caller.write<{ verdicts: EventVerdict[]; woke?: boolean; triggered?: boolean }>(
      "emit_events",
      { events },
    );
    if (reply.woke) this.#notifier?.tell("work");
    if (reply.triggered) this.#notifier?.tell("dispatch");
    return reply.verdicts;
  }

  async signalWithStart(
    run: NewWork,
    signal: NewEvent,
  ): Promise<{ original: Original | undefined; verdict: EventVerdict }> {
    type Reply = { original: DuplicateRow | null; verdict: EventVerdict };
    const { original, verdict } = await this.#caller.write<Reply>("signal_with_start", { run: toNewRow(run), signal });
    return { original: original ? toOriginal(original) : undefined, verdict };
  }

  async cancel(id: string): Promise<boolean | undefined> {
    const reply = await this.#caller.write<Cancelled & { verdict: "cancelled" | "ended" | "missing" }>("cancel_run", {
      id,
    });
    this.announce(reply);
    return reply.verdict === "missing" ? undefined : reply.verdict === "cancelled";
  }

  protected announce({ ids, workers }: Cancelled): void {
    this.#notifier?.tell("loss", workers);
    this.#notifier?.tell("changed", ids);
    // An undo or a parent may be due now.
    if (ids.length > 0) this.#notifier?.tell("work");
  }

  async #lease(most: number, ms: number): Promise<DueSchedules> {
    const [leased] = await this.#caller.read<[DueSchedules]>("lease_ticks", { most, ms });
    return leased;
  }
}
