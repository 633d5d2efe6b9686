import type {
  Claim,
  GlobalRule,
  Item,
  Loss,
  NewWork,
  Original,
  Receiver,
  Rules,
  ScheduleStore,
  Settlement,
  Source,
  Status,
  StoredWork,
  WorkSettings,
  WorkStore,
} from "@scallion/runtime";
import type { Pause } from "./operating.ts";
import type { Transaction } from "./options.ts";
import type { OutboxStore, Posted } from "./outbox/store.ts";

export interface NewRun extends NewWork {
  /** The run that started it. */
  readonly parent?: string;
  /** Set if the parent waits for it. The parent is woken when all with one name here have ended... */
  readonly brood?: string;
  /** ...and also this many milliseconds after this one has. */
  readonly patience?: number | undefined;
}

export interface NewEvent {
  readonly id: string;
  readonly name: string;
  /** The run that it is a signal for. */
  readonly run: string | undefined;
  readonly tags: readonly string[];
  readonly envelope: string;
  readonly body: string;
}

/** The last two are for a signal whose run is not open. */
export type EventVerdict = "stored" | "duplicate" | "missing" | "ended";

export type OperationKind = "step" | "sleep" | "event" | "signal" | "child" | "result" | "call" | "any";

/**
 * Names one thing that a run can be told: how an operation, or one attempt at a step or an undo, came out.
 * An "intent" says that a step with an undo was about to run, "undone" is an undo from before a replay, and "input"
 * is the run's input as its schema turned it out.
 */
export interface Slot {
  readonly name: string;
  readonly kind: OperationKind | "backoff" | "intent" | "undo" | "undo-backoff" | "undone" | "input";
  readonly attempt: number;
}

/** The kind of operation that a slot belongs to. */
export function operationOf(kind: Slot["kind"]): Slot["kind"] {
  return kind === "backoff" || kind === "intent" || kind === "undo" || kind === "undo-backoff" ? "step" : kind;
}

export interface Entry extends Slot {
  /**
   * "aborted" is a step that threw once its run was ending. "taken" and "missing" are for a child whose id another run
   * had, and for a run whose record was deleted.
   */
  readonly status:
    | "completed"
    | "retrying"
    | "aborted"
    | "failed"
    | "timed-out"
    | "cancelled"
    | "expired"
    | "taken"
    | "missing";
  /** The encoded result, payload or error. */
  readonly value: string;
  /** Which branch of a wait won, the id of the run that it waited for, or what it sent, as JSON. */
  readonly branch?: string | null | undefined;
  /** In milliseconds. */
  readonly took?: number | undefined;
}

export interface Recorded extends Entry {
  readonly position: number;
}

/** A job to be sent through the outbox. `sent` says where it will be found, as JSON. */
export interface NewCall extends Omit<Posted, "token"> {
  readonly id: string;
  readonly sent: string;
}

/** One thing that can answer a wait. With nothing but a time it is a timer, and otherwise the time is a timeout. */
export interface Branch {
  readonly branch?: string;
  readonly delay?: number | undefined;
  readonly at?: number;
  readonly tags?: readonly string[];
  /** What the tags were made from, for people to read. `match` is encoded. */
  readonly event?: string;
  readonly match?: string;
  readonly since?: "start" | "wait";
  readonly signal?: string;
  readonly run?: string;
  readonly child?: NewRun;
  readonly call?: NewCall;
}

/** The bytes of payload that a wait brings to the store. */
export function sizeOfWait({ branches: [first] }: Wait): number {
  return first?.child?.body.length ?? first?.call?.text.length ?? 0;
}

export interface Wait extends Slot {
  readonly branches: readonly Branch[];
}

/** What a run has published, and how far into its history it then was. */
export interface State {
  readonly version: number;
  readonly value: string;
}

export interface Past {
  readonly history: readonly Recorded[];
  readonly waits: readonly Slot[];
  readonly state: State | null;
  /** Set if its undos are to run: how it will then end, and with which encoded error. */
  readonly undoing: { readonly ending: "failed" | "cancelled"; readonly value: string | null } | null;
}

export interface ClaimedRun extends Item, Past {
  /** The run that waits for it. */
  readonly parent: string | undefined;
  readonly createdAt: number;
  /** It has used up attempts or been in crashes, which its next checkpoint forgives. */
  readonly indebted: boolean;
}

export interface RunSettlement extends Settlement {
  readonly parent: string | undefined;
  /** As opposed to having been claimed ahead. From then on it cannot expire. */
  readonly began: true;
  /** The operation whose error ended the run. */
  readonly culprit?: string | undefined;
  /** Its undos are all done, so it ends as was settled before them. */
  readonly undone?: true | undefined;
}

export interface Checkpoint extends Claim {
  /** Where the history ends, as far as the worker knows. */
  readonly position: number;
  readonly entries: readonly Entry[];
  /** New waits. It is present, even if empty, whenever the run has any pending. */
  readonly waits: readonly Wait[] | undefined;
  readonly resets: true | undefined;
  /** One of the entries is an intent. */
  readonly undoable: true | undefined;
  readonly state: State | undefined;
  /** An earlier try may have stored some of the entries. */
  readonly resent: boolean;
}

export type Checkpointed =
  | { readonly loss: Loss }
  | {
      /** False if the history had grown past `position`, by an earlier try. Nothing was then written. */
      readonly applied: boolean;
      /** The run has been cancelled. Its entries are still stored, but no wait begins. */
      readonly cancelled?: boolean;
      /** The entries that the worker does not know of. */
      readonly entries: readonly Recorded[];
      /** Milliseconds until the next deadline of a pending wait. */
      readonly dueIn?: number | null;
    };

export interface RunSource extends Source<ClaimedRun> {
  /** Appends to a run's history and answers its waits, batched with other runs'. Safe to send twice. */
  checkpoint(checkpoint: Checkpoint, receiver: Receiver<Checkpointed>): void;
}

export interface TriggerName {
  readonly event: string;
  readonly workflow: string;
}

/** What a worker asks for with each claim and heartbeat. */
export interface Demand {
  readonly queue: string;
  /** For the whole queue. */
  readonly limits: GlobalRule;
  /** The workflows that it handles. */
  names(): readonly string[];
  /** Those of them that may run at `now`, by the server's clock. */
  rules(now: number): Rules;
  triggers(): readonly TriggerName[];
  /** There may be nudges or deliveries. */
  onDispatch(): void;
  /** `tickIn` is the time until a schedule is due, if there is any. */
  onBeat(tickIn: number | undefined): void;
}

/** An event that has yet to start a run of a workflow. */
export interface Delivery extends TriggerName {
  readonly key: number;
  readonly envelope: string;
  readonly body: string;
}

/** What a delivery comes to. With no `run`, its trigger has passed it over. */
export interface Triggered extends Pick<Delivery, "key" | "workflow"> {
  readonly run?: NewWork;
  /** The encoded error that the run is dead-lettered with, before it begins. */
  readonly failure?: string;
}

export interface StoredRun extends StoredWork {
  readonly parent?: string;
  readonly error?: string;
  readonly failures: number;
  /** Its place in a list, along with its id. */
  readonly position: number;
}

export interface RunQuery {
  readonly name?: string | undefined;
  readonly statuses?: readonly Status[] | undefined;
  readonly key?: string | undefined;
  readonly parent?: string | undefined;
  readonly tags?: readonly string[] | undefined;
  readonly since?: number | undefined;
  readonly until?: number | undefined;
  readonly after?: readonly [position: number, id: string] | undefined;
  readonly limit: number;
}

export interface StoredSteps {
  readonly history: ReadonlyArray<Entry & { readonly recordedAt: number }>;
  readonly waits: ReadonlyArray<
    Slot & {
      readonly beganAt: number;
      readonly deadline?: number;
      readonly target?: string;
      readonly sent?: string;
      readonly awaits?: readonly Pick<Branch, "signal" | "event" | "match">[];
    }
  >;
}

export type ReplayVerdict = "replayed" | "missing" | "open" | "undoing" | "no such step";

/** The writes that can also happen in a user's transaction. */
export interface Writes extends Pick<WorkStore, "cancel"> {
  readonly schedules: ScheduleStore;
  add(runs: readonly NewRun[]): Promise<ReadonlyMap<number, Original>>;
  /** Stores the events and signals, and wakes the runs that wait for them. */
  emit(events: readonly NewEvent[]): Promise<readonly EventVerdict[]>;
  /** Both or neither. The signal goes to the run's original, if it has one under the same name. */
  signalWithStart(run: NewWork, signal: NewEvent): Promise<{ original: Original | undefined; verdict: EventVerdict }>;
}

/** All that the engine needs from a store. Each write is atomic, and safe to send twice. */
export interface WorkflowStore extends Omit<WorkStore, "add">, Writes {
  readonly outbox: OutboxStore;
  migrate(): Promise<void>;
  inside(tx: Transaction): Writes;
  source(demand: Demand, settings: WorkSettings): RunSource;
  info(id: string): Promise<StoredRun | undefined>;
  /** Newest first. */
  list(query: RunQuery): Promise<readonly StoredRun[]>;
  steps(id: string): Promise<StoredSteps | undefined>;
  replay(id: string, from: string | undefined, body: string | undefined): Promise<ReplayVerdict>;
  /** Says whether that changed anything. */
  setPaused(pause: Pause, paused: boolean): Promise<boolean>;
  pauses(): Promise<readonly Pause[]>;
  /** Looks at a bounded number of the open or the ended runs, by id from `after`, and gives those that `purge` would take. */
  sift(
    query: Pick<RunQuery, "statuses" | "name" | "key"> & { ended: boolean; after: string },
  ): Promise<{ ids: string[]; after?: string }>;
  /** Removes those that still have one of these statuses and have nothing to undo, and gives how many. */
  purge(ids: readonly string[], statuses: readonly Status[]): Promise<number>;
  /**
   * Does a bounded part of what transactions left to do, and says whether there was any, and whether more may be
   * about to come unannounced.
   */
  takeNudges(): Promise<{ any: boolean; lookAgain: boolean }>;
  /** The oldest few. */
  deliveries(triggers: readonly TriggerName[]): Promise<readonly Delivery[]>;
  /** Each delivery starts its run once, however many workers work it out. */
  deliver(triggered: readonly Triggered[]): Promise<void>;
  removeTriggers(workflow: string): Promise<boolean>;
  /** Removes what is older than these, and yields after each bounded step. */
  sweep(limits: { retention: number | undefined; deadLetterRetention: number | undefined }): AsyncIterable<void>;
}
