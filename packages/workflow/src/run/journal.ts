import { ReleasedError } from "@scallion/kernel";
import { Conditions, coalesced, type Loss, pauseAfter, type Receiver, within } from "@scallion/runtime";
import {
  type Checkpoint,
  type Checkpointed,
  type ClaimedRun,
  type Entry,
  type Recorded,
  type Slot,
  type State,
  sizeOfWait,
  type Wait,
} from "../store.ts";
import { keyOf, Playhead } from "./playhead.ts";

export interface JournalHost {
  write(checkpoint: Checkpoint, receiver: Receiver<Checkpointed>): void;
  /** The handler can go no further, no step is in flight and everything is stored. Says whether it awaits a wait. */
  rest(waiting: boolean): void;
  /** The run has been cancelled. */
  cancel(): void;
  /** The fence refused a write. */
  lose(loss: Loss): void;
  warn(error: unknown): void;
}

/** What is to be stored together. */
interface Change {
  readonly entry?: Entry | undefined;
  readonly wait?: Wait | undefined;
  readonly state?: State;
  readonly stored?: { resolve(): void; reject(error: Error): void };
}

/** How often a run that is busy with a step looks whether an event or a child has answered a wait. */
const POLL_EVERY = 250;
const LONGEST_POLL = 60_000;
const MOST_CHANGES = 1000;
const MOST_BYTES = 4 * 1024 * 1024;

const isProgress = ({ entry, wait }: Change) =>
  wait !== undefined || (entry !== undefined && entry.kind !== "intent" && entry.kind !== "input");

/** One attempt's view of a run's history. It has one write in flight at a time, so it knows each entry's position. */
export class Journal implements Receiver<Checkpointed> {
  /** Whether this attempt has stored anything. */
  progressed = false;
  readonly #run: ClaimedRun;
  readonly #host: JournalHost;
  readonly #playhead = new Playhead(() => this.#rest());
  readonly #conditions = new Conditions();
  readonly #flushSoon = coalesced(() => this.#flush());
  /** The waits that have begun and have no outcome yet. */
  readonly #waits = new Map<string, Slot>();
  #changes: Change[] = [];
  #preface: Entry | undefined;
  #position = 0;
  #activities = 0;
  /** Those of the activities that must be waited for, however long they take. */
  #vital = 0;
  /** State from before this version was published by an earlier pass. */
  #freshFrom: number;
  #writing = false;
  /** The changes that the latest write has, and how often in a row it has failed. */
  #batch: readonly Change[] | undefined;
  #failures = 0;
  #state: "open" | "closing" | "halted" = "open";
  #pollTimer: ReturnType<typeof setTimeout> | undefined;
  #nextDeadline = 0;

  constructor(run: ClaimedRun, host: JournalHost) {
    this.#run = run;
    this.#host = host;
    this.#freshFrom = run.state ? run.state.version + 1 : 0;
    for (const wait of run.waits) this.#waits.set(keyOf(wait), wait);
    for (const entry of run.history) this.#learn(entry);
  }

  /** Whether new operations may begin. */
  get open(): boolean {
    return this.#state === "open";
  }

  get halted(): boolean {
    return this.#state === "halted";
  }

  /** How many waits are pending. */
  get waiting(): number {
    return this.#waits.size;
  }

  /** Has the host told once the handler can go no further. */
  advanceSoon(): void {
    this.#playhead.advanceSoon();
  }

  find(slot: Slot): Recorded | undefined {
    return this.#playhead.find(slot);
  }

  /** Whether the operation has begun, in this attempt or an earlier one. */
  has(slot: Slot): boolean {
    return this.find(slot) !== undefined || this.#waits.has(keyOf(slot));
  }

  outcomeOf(slot: Slot): Promise<Recorded> {
    return this.#playhead.outcomeOf(slot);
  }

  /** An entry that is worth storing only along with the first real change. */
  setPreface(entry: Entry): void {
    this.#preface = entry;
  }

  append(entry: Entry, wait?: Wait): void {
    this.#change({ entry, wait });
  }

  /** Begins a wait, unless it has begun. */
  begin(wait: Wait): void {
    if (!this.has(wait)) this.#change({ wait });
  }

  /** Appends an entry or begins a wait, and resolves once the store has it. */
  store(change: Pick<Change, "entry" | "wait">): Promise<void> {
    return new Promise((resolve, reject) => this.#change({ ...change, stored: { resolve, reject } }));
  }

  /** `live` says that this is no replay, as in a step. */
  setState(value: string, live: boolean): void {
    const version = this.#playhead.progress;
    if (live || version >= this.#freshFrom) this.#change({ state: { version, value } });
  }

  /** As `during`, and the handler is told nothing else meanwhile. */
  alone<T>(activity: Promise<T>): Promise<T> {
    return this.during(this.#playhead.hold(activity));
  }

  /** The handler has been replayed for its undos, and what it awaits no longer matters. */
  beginUndos(): void {
    this.#playhead.forgetAwaited();
  }

  /** Keeps the run from suspending or ending until `activity` has. */
  during<T>(activity: Promise<T>): Promise<T> {
    this.enter();
    return activity.finally(() => this.leave());
  }

  enter(vital = false): void {
    if (vital) this.#vital++;
    this.#activities++;
    this.#watchWaits();
  }

  leave(vital = false): void {
    if (vital) this.#vital--;
    this.#activities--;
    if (!this.#writing) this.#settle();
  }

  /**
   * The handler is told no more. Resolves once the steps in flight have ended and are stored. After `grace`
   * milliseconds, only the vital ones are waited for.
   */
  close(grace?: number): Promise<void> {
    if (this.open) this.#state = "closing";
    this.#playhead.stop();
    const quiet = this.#conditions.until(() => this.halted || this.#isQuiet());
    if (grace === undefined) return quiet;
    return within(
      grace,
      quiet,
      () => this.#conditions.until(() => this.halted || (this.#vital === 0 && this.#isStored())),
      { unref: true },
    ).then(() => {});
  }

  /** The attempt is over. Nothing more is stored, and the handler is told nothing more. */
  halt(): void {
    this.#state = "halted";
    this.#playhead.stop();
    clearTimeout(this.#pollTimer);
    this.#dropChanges();
    this.#conditions.check();
  }

  onReply(reply: Checkpointed): void {
    this.#failures = 0;
    this.#absorb(this.#batch as readonly Change[], reply);
    if (this.#changes.length > 0) this.#flush();
    else this.#stopWriting();
  }

  onFailure(error: unknown): void {
    if (this.#failures === 0 && !this.halted) this.#host.warn(error);
    void pauseAfter(this.#failures++).then(() => this.#flush());
  }

  #dropChanges(): void {
    for (const { stored } of this.#changes.splice(0))
      stored?.reject(new ReleasedError("The run was aborted before this was stored"));
  }

  #isQuiet(): boolean {
    return this.#activities === 0 && this.#isStored();
  }

  #isStored(): boolean {
    return !this.#writing && this.#changes.length === 0;
  }

  #settle(): void {
    this.#playhead.advanceSoon();
    this.#conditions.check();
  }

  #rest(): void {
    if (this.#isQuiet()) this.#host.rest(this.#isWaiting());
  }

  /** A wait that an older version of the code began, and that this one never asks for, does not count. */
  #isWaiting(): boolean {
    for (const wait of this.#waits.values()) if (this.#playhead.awaits(wait)) return true;
    return false;
  }

  #learn(entry: Recorded): void {
    this.#position = entry.position + 1;
    if (this.#waits.size > 0) this.#waits.delete(keyOf(entry));
    this.#playhead.record(entry);
  }

  #change(change: Change): void {
    if (this.#preface) this.#changes.push({ entry: this.#preface });
    this.#preface = undefined;
    this.#changes.push(change);
    if (change.wait) this.#waits.set(keyOf(change.wait), change.wait);
    if (this.halted) this.#dropChanges();
    else this.#startWriting();
  }

  /** Waits a moment, so that the operations that the handler is beginning right now join the first write. */
  #startWriting(): void {
    if (this.#writing) return;
    this.#writing = true;
    this.#flushSoon();
  }

  #flush(): void {
    this.#batch = this.#nextBatch();
    if (this.halted) this.#stopWriting();
    else this.#host.write(this.#checkpointOf(this.#batch, this.#failures > 0), this);
  }

  #stopWriting(): void {
    this.#writing = false;
    this.#watchWaits();
    this.#settle();
  }

  #checkpointOf(batch: readonly Change[], resent: boolean): Checkpoint {
    const entries: Entry[] = [];
    let undoable: true | undefined;
    let state: State | undefined;
    for (const change of batch) {
      if (change.entry) entries.push(change.entry);
      if (change.entry?.kind === "intent") undoable = true;
      state = change.state ?? state;
    }
    return {
      id: this.#run.id,
      token: this.#run.token,
      position: this.#position,
      entries,
      waits: this.#waits.size > 0 ? batch.flatMap((change) => change.wait ?? []) : undefined,
      resets: (this.#run.indebted && !this.progressed && batch.some(isProgress)) || undefined,
      undoable,
      state,
      resent,
    };
  }

  #absorb(batch: readonly Change[], reply: Checkpointed): void {
    if ("loss" in reply) {
      this.#host.lose(reply.loss);
      return;
    }

    // First, so that no step starts on an intent that came back with this news.
    if (reply.cancelled) this.#host.cancel();
    this.progressed ||= batch.some(isProgress);
    if (reply.applied) {
      this.#changes.splice(0, batch.length);
      for (const { entry, stored } of batch) {
        if (entry) this.#learn(Object.assign(entry, { position: this.#position }));
        stored?.resolve();
      }
    }
    for (const entry of reply.entries) this.#learn(entry);
    if (!reply.applied) this.#changes = this.#changes.flatMap((change) => this.#remainderOf(change));
    this.#nextDeadline = performance.now() + (reply.dueIn ?? LONGEST_POLL);
  }

  #nextBatch(): Change[] {
    let taken = 0;
    for (let bytes = 0; taken < Math.min(MOST_CHANGES, this.#changes.length) && bytes < MOST_BYTES; ) {
      const { entry, wait } = this.#changes[taken++] as Change;
      bytes += entry?.value.length ?? (wait ? sizeOfWait(wait) : 0);
    }
    return this.#changes.slice(0, taken);
  }

  /** What is still to be stored of a change, now that an earlier try has turned out to have gone through. */
  #remainderOf(change: Change): Change[] {
    const entry = change.entry && !this.find(change.entry) ? change.entry : undefined;
    const wait = change.wait && !this.find(change.wait) ? change.wait : undefined;
    if (entry || wait || change.state) return [{ ...change, entry, wait }];
    change.stored?.resolve();
    return [];
  }

  /** A run that cannot suspend, because a step is in flight, asks after its waits itself. */
  #watchWaits(): void {
    if (this.#waits.size === 0 || this.#activities === 0 || !this.open || this.#writing) return;
    let delay = Math.min(LONGEST_POLL, this.#nextDeadline - performance.now());
    for (const { kind } of this.#waits.values()) {
      if (kind === "sleep" || kind.endsWith("backoff")) continue;
      delay = Math.min(delay, POLL_EVERY);
      break;
    }
    clearTimeout(this.#pollTimer);
    this.#pollTimer = setTimeout(() => this.#activities > 0 && this.open && this.#startWriting(), Math.max(1, delay));
  }
}
