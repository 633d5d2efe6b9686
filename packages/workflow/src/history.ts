// A run's history as people read it: one record for each operation.
import { orNothing, type Sent, type Serializer, toDate } from "@scallion/runtime";
import { errorOf } from "./run/pass.ts";
import { type Entry, type OperationKind, operationOf, type StoredSteps } from "./store.ts";

/** One attempt at an operation or an undo. */
export interface StepAttemptRecord {
  readonly attempt: number;
  readonly startedAt: Date;
  readonly endedAt: Date | undefined;
  readonly error: Error | undefined;
}

/** How far an operation or its undo has come. */
export interface StepProgress {
  /** Only a step with an undo shows while it is "running". */
  readonly status: Entry["status"] | "running" | "waiting";
  readonly attempts: readonly StepAttemptRecord[];
  /** When its sleep, timeout or backoff is over, while it waits. */
  readonly until: Date | undefined;
}

/** One operation of a run, as `run.steps()` gives it. */
export interface StepRecord extends StepProgress {
  readonly name: string;
  readonly kind: OperationKind;
  readonly result: unknown;
  /** The id of the run that it waits or waited for. */
  readonly run: string | undefined;
  /** The job or the message that it sent. */
  readonly sent: Sent | undefined;
  readonly undo: StepProgress | undefined;
  /** The signals and events that would answer it, while it waits. */
  readonly awaits?: ReadonlyArray<{ readonly signal?: string; readonly event?: string; readonly match?: unknown }>;
}

type Draft = { -readonly [Key in keyof StepRecord]: StepRecord[Key] } & { attempts: StepAttemptRecord[] };

/** In the order that they first show in the history. */
export function openSteps({ history, waits }: StoredSteps, serializer: Serializer): StepRecord[] {
  const records = new Map<string, Draft>();
  const blank = () => ({ status: "waiting" as const, attempts: [], until: undefined });
  const draftOf = ({ name, kind }: Pick<Entry, "name" | "kind">): Draft => {
    const record = records.get(name) ?? {
      name,
      kind: operationOf(kind) as OperationKind,
      result: undefined,
      run: undefined,
      sent: undefined,
      undo: undefined,
      ...blank(),
    };
    records.set(name, record);
    if (!kind.startsWith("undo")) return record;
    record.undo ??= blank();
    return record.undo as Draft;
  };

  for (const entry of history) {
    const { kind, attempt, status, recordedAt, took = 0 } = entry;
    if (kind === "input" || kind === "undone" || kind.endsWith("backoff")) continue;
    const draft = draftOf(entry);
    const [startedAt, endedAt] = [new Date(recordedAt - took), kind === "intent" ? undefined : new Date(recordedAt)];
    draft.status = kind === "intent" ? "running" : status;
    draft.attempts[attempt - 1] = {
      attempt,
      startedAt,
      endedAt,
      error: status === "completed" ? undefined : errorOf(entry, serializer),
    };
    if (kind === "child" || kind === "result") draft.run = entry.branch ?? undefined;
    if (entry.branch && (kind === "step" || kind === "call")) draft.sent = JSON.parse(entry.branch);
    if (status === "completed" && kind !== "undo")
      draft.result = orNothing(() => serializer.decode(entry.value, "the result"));
  }
  for (const wait of waits) {
    const draft = draftOf(wait);
    draft.until = toDate(wait.deadline);
    if (wait.kind.endsWith("backoff")) continue;
    draft.run = wait.target;
    if (wait.sent) draft.sent = JSON.parse(wait.sent);
    if (wait.awaits)
      draft.awaits = wait.awaits.map(({ match, ...name }) =>
        match ? { ...name, match: orNothing(() => serializer.decode(match, "the match")) } : name,
      );
    draft.attempts.push({ attempt: 1, startedAt: new Date(wait.beganAt), endedAt: undefined, error: undefined });
  }
  return [...records.values()];
}
