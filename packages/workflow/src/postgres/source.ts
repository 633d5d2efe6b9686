import { hostname } from "node:os";
import {
  Batcher,
  type Claim,
  CRASH_RULE,
  type Exchange,
  type Exchanged,
  type Heartbeat,
  type Hints,
  LIVENESS,
  Lifeline,
  type Loss,
  newId,
  type Receiver,
  type WorkSettings,
} from "@scallion/runtime";
import type { Checkpoint, Checkpointed, ClaimedRun, Demand, RunSource } from "../store.ts";
import { sizeOf, toArguments } from "./checkpoints.ts";
import type { Database } from "./database.ts";
import type { Notifier } from "./notifier.ts";
import { RunFromRow, type RunRow } from "./rows.ts";
import type { Session } from "./session.ts";

export interface SourceParts {
  readonly database: Database;
  readonly session: Session;
  readonly notifier: Notifier;
  readonly demand: Demand;
}

type Turns = Readonly<Record<string, unknown>>;
type Summary = Omit<Exchanged<ClaimedRun>, "items"> & { readonly woke?: boolean; readonly turns?: Turns };
type Survey = Pick<Heartbeat, "unhandled"> & { recovered: number; rest: number };
type Beat = Omit<Heartbeat, "unhandled" | "verified"> & {
  seen: boolean;
  now: number;
  survey?: Survey;
  tickIn?: number;
  dispatches: boolean;
};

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
    // Each batch costs a commit, and the runs would otherwise split into ever smaller ones.
    leastBeside: 64,
  });
  #part: (() => Promise<void>) | undefined;
  readonly #lifeline = new Lifeline((misses) => {
    const { session } = this.#parts;
    if (misses % UNSEEN_BEATS[session.connected ? "direct" : "pooled"] === 0) session.reconnect();
  });
  /** Where the last claim left off: its floors, and for each source of runs the key whose turn is next. */
  #turns: Turns = {};
  /** The latest, whose `rest` counts down the beats until the next. */
  #survey: Survey = { unhandled: [], recovered: 0, rest: 0 };
  /** The server's clock, less `performance.now()`. */
  #clockOffset = performance.timeOrigin;

  constructor(parts: SourceParts, { liveness }: WorkSettings) {
    this.label = `the schema "${parts.database.schema}"`;
    this.#parts = parts;
    this.#byConnection = liveness === "connection";
  }

  get connected(): boolean {
    return !this.#lifeline.missed && this.#parts.session.connected;
  }

  async join(hints: Hints): Promise<void> {
    const { database, session, demand } = this.#parts;
    await database.open();
    const loss = (workers?: readonly string[]) => (!workers || workers.includes(this.#worker)) && hints.loss();
    this.#part = await session.join(
      { work: hints.work, loss, dispatch: demand.onDispatch },
      this.#byConnection ? this.#worker : undefined,
    );
  }

  async exchange(request: Exchange): Promise<Exchanged<ClaimedRun>> {
    const { database, notifier, demand } = this.#parts;
    const { queue, limits } = demand;
    const rules = demand.rules(performance.now() + this.#clockOffset);
    const args = { ...request, worker: this.#worker, queue, limits, rules, turns: this.#turns };
    const [{ woke, turns, ...summary }, ...rows] = await database.try<[Summary, ...RunRow[]]>("exchange", args);
    this.#turns = turns ?? this.#turns;
    const { settlements, call } = request;
    notifier.tell(
      "changed",
      settlements.map(({ id }) => id),
    );
    // What was settled may have made room under a limit, for more than this worker took.
    const limiting = summary.tight || request.want === 0;
    if (woke || (limiting && settlements.length > 0 && rows.length >= request.free)) notifier.tell("work");
    const queueLimited = limits.globalConcurrency !== undefined;
    return { ...summary, items: rows.map((row) => new RunFromRow(row, call.number, rules[row[1]], queueLimited)) };
  }

  checkpoint(checkpoint: Checkpoint, receiver: Receiver<Checkpointed>): void {
    this.#checkpoints.submit(checkpoint, receiver);
  }

  async beat(known?: readonly Claim[]): Promise<Heartbeat> {
    const { database, notifier, demand } = this.#parts;
    const about = {
      queue: demand.queue,
      names: demand.names(),
      triggers: demand.triggers(),
      host: hostname(),
      pid: process.pid,
      about: { rules: demand.rules(performance.now() + this.#clockOffset), limits: demand.limits },
    };
    const [beat] = await database.tryUrgently<[Beat]>("beat", {
      worker: this.#worker,
      ...about,
      trusted: this.#lifeline.trusted,
      rules: LIVENESS,
      crash: CRASH_RULE,
      known: this.#survey.rest-- > 0 ? known?.map(({ id }) => id) : undefined,
    });
    this.#survey = beat.survey ?? this.#survey;
    this.#clockOffset = beat.now - performance.now();
    demand.onBeat(beat.tickIn);
    if (beat.dispatches) demand.onDispatch();
    if (beat.survey?.recovered) notifier.tell("work");
    const verified = this.#byConnection && this.#lifeline.note(beat.seen);
    return { ...beat, verified, unhandled: this.#survey.unhandled };
  }

  async cancelled(ids: readonly string[]): Promise<readonly string[]> {
    const losses = await this.#parts.database.tryUrgently<Loss[]>("read_losses", { ids });
    return ids.filter((_, index) => losses[index] === "cancelled");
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
    const waiting = batch.filter(({ waits }) => waits);
    const branches = waiting.flatMap(({ waits = [] }) => waits.flatMap((wait) => wait.branches));
    const args = {
      worker: this.#worker,
      ...toArguments(batch),
      awaitsEvents: branches.some(({ tags, signal }) => tags ?? signal),
    };
    const replies = batch.map(() => STORED);
    for (const row of await database.try<Array<Checkpointed & { place: number }>>("checkpoint_runs", args))
      replies[row.place] = row;
    if (branches.some(({ child }) => child)) notifier.tell("work");
    notifier.tell(
      "changed",
      batch.filter(({ state }) => state).map(({ id }) => id),
    );
    return replies;
  }
}
