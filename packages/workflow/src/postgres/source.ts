import {
  Batcher,
  CRASH_RULE,
  type Exchange,
  type Exchanged,
  type Heartbeat,
  type Hints,
  LIVENESS,
  newId,
  type Status,
  type WorkSettings,
} from "@scallion/runtime";
import type { Checkpoint, Checkpointed, ClaimedRun, RunSource } from "../store.ts";
import type { Database } from "./database.ts";
import type { Notifier } from "./notifier.ts";
import { fromRunRow, type RunRow, toNewRow } from "./rows.ts";
import type { Session } from "./session.ts";

export interface SourceParts {
  readonly database: Database;
  readonly session: Session;
  readonly notifier: Notifier;
  names(): readonly string[];
}

type Summary = Pick<Exchanged<ClaimedRun>, "refused" | "dueIn"> & { readonly woke?: boolean };

const STORED: Checkpointed = { applied: true, entries: [] };
/** Beats in a row at which the server must miss the dedicated connection before it is replaced. */
const UNSEEN_BEATS = { direct: 3, pooled: 60 };

export class PostgresSource implements RunSource {
  readonly label: string;
  readonly #parts: SourceParts;
  readonly #worker = newId();
  readonly #byConnection: boolean;
  readonly #checkpoints = new Batcher<Checkpoint, Checkpointed>({
    size: sizeOf,
    write: (batch) => this.#write(batch),
    // A second would split the runs into ever smaller batches, and each batch costs a commit.
    maxInFlight: 1,
  });
  #part: (() => Promise<void>) | undefined;
  #unseen = 0;

  constructor(parts: SourceParts, { liveness }: WorkSettings) {
    this.label = `the schema "${parts.database.schema}"`;
    this.#parts = parts;
    this.#byConnection = liveness === "connection";
  }

  get connected(): boolean {
    return this.#parts.session.connected;
  }

  async join(hints: Hints): Promise<void> {
    const { database, session } = this.#parts;
    await database.open();
    const loss = (workers?: readonly string[]) => (!workers || workers.includes(this.#worker)) && hints.loss();
    this.#part = await session.join({ work: hints.work, loss }, this.#byConnection ? this.#worker : undefined);
  }

  async exchange(request: Exchange): Promise<Exchanged<ClaimedRun>> {
    const { database, notifier, names } = this.#parts;
    const args = { ...request, worker: this.#worker, names: names() };
    const [{ refused, woke, dueIn }, ...rows] = await database.try<[Summary, ...RunRow[]]>("exchange", args);
    const ended = request.settlements.filter(({ to }) => to === "completed" || to === "failed");
    notifier.tell(
      "ended",
      ended.map(({ id }) => id),
    );
    if (woke) notifier.tell("work");
    return { refused, dueIn, items: rows.map((row) => fromRunRow(row, request.call.number)) };
  }

  checkpoint(checkpoint: Checkpoint): Promise<Checkpointed> {
    return this.#checkpoints.add(checkpoint);
  }

  async beat(): Promise<Heartbeat> {
    const { database, session, notifier, names } = this.#parts;
    const args = { worker: this.#worker, names: names(), rules: LIVENESS, crash: CRASH_RULE };
    const [beat] = await database.try<[Heartbeat & { recovered: number }]>("beat", args);
    if (beat.recovered > 0) notifier.tell("work");
    this.#unseen = beat.verified || !this.#byConnection ? 0 : this.#unseen + 1;
    if (this.#unseen >= (session.connected ? UNSEEN_BEATS.direct : UNSEEN_BEATS.pooled)) {
      this.#unseen = 0;
      session.reconnect();
    }
    return beat;
  }

  async cancelled(ids: readonly string[]): Promise<readonly string[]> {
    const rows = await this.#parts.database.try<Array<{ status: Status | null }>>("read_runs", { ids, values: false });
    return ids.filter((_, index) => rows[index]?.status === "cancelled");
  }

  async leave(): Promise<void> {
    const { database, notifier } = this.#parts;
    try {
      const [handedBack] = await database.try<[boolean]>("leave", { worker: this.#worker });
      if (handedBack) notifier.tell("work");
    } finally {
      await this.#part?.();
    }
  }

  async #write(batch: readonly Checkpoint[]): Promise<Checkpointed[]> {
    const { database, notifier } = this.#parts;
    const waits = batch.flatMap((checkpoint) => checkpoint.waits ?? []);
    const writes = batch.map((checkpoint) =>
      checkpoint.waits
        ? {
            ...checkpoint,
            waits: checkpoint.waits.map((wait) => ({ ...wait, child: wait.child && toNewRow(wait.child) })),
          }
        : checkpoint,
    );
    const args = { worker: this.#worker, writes, awaitsEvents: waits.some((wait) => wait.tags) };
    const replies = batch.map(() => STORED);
    for (const row of await database.try<Array<Checkpointed & { place: number }>>("checkpoint_runs", args))
      replies[row.place] = row;
    if (waits.some((wait) => wait.child)) notifier.tell("work");
    return replies;
  }
}

function sizeOf({ entries, waits = [] }: Checkpoint): number {
  const stored = entries.reduce((bytes, entry) => bytes + entry.value.length, 0);
  return waits.reduce((bytes, wait) => bytes + (wait.child?.body.length ?? 0), stored);
}
