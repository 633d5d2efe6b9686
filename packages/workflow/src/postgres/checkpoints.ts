// Checkpoints as `checkpoint_runs` takes them.
import { type Checkpoint, type Entry, sizeOfWait, type Wait } from "../store.ts";
import { toNewRow } from "./rows.ts";

/** An array as Postgres writes one, which it reads faster than JSON. It is only for numbers and our own words. */
const literal = (values: ReadonlyArray<number | Entry["kind" | "status"] | "null">) => `{${values.join(",")}}`;

/** Entries by column, which Postgres reads far faster than an object for each. */
class Columns {
  resent = false;
  readonly write: number[] = [];
  readonly run: string[] = [];
  readonly position: number[] = [];
  readonly name: string[] = [];
  readonly kind: Array<Entry["kind"]> = [];
  readonly attempt: number[] = [];
  readonly status: Array<Entry["status"]> = [];
  readonly branch: Array<string | null | undefined> = [];
  readonly took: Array<number | "null"> = [];
  readonly value: string[] = [];

  add({ id, position, entries, resent }: Checkpoint, place: number): this {
    this.resent ||= resent;
    for (const entry of entries) {
      this.write.push(place);
      this.run.push(id);
      this.position.push(position++);
      this.name.push(entry.name);
      this.kind.push(entry.kind);
      this.attempt.push(entry.attempt);
      this.status.push(entry.status);
      this.branch.push(entry.branch);
      this.took.push(entry.took ?? "null");
      this.value.push(entry.value);
    }
    return this;
  }

  toJSON(): object {
    const { write, position, kind, attempt, status, branch, took } = this;
    return {
      ...this,
      write: literal(write),
      position: literal(position),
      kind: literal(kind),
      attempt: literal(attempt),
      status: literal(status),
      branch: branch.some((each) => typeof each === "string") ? branch : undefined,
      took: literal(took),
    };
  }
}

export function toArguments(batch: readonly Checkpoint[]): object {
  const [entries, marks, waiting]: [Columns, object[], object[]] = [new Columns(), [], []];
  batch.forEach((checkpoint, place) => {
    const { id, position, waits, resets, undoable, state } = checkpoint;
    if (resets || undoable || state) marks.push({ place, id, resets, undoable, state });
    if (!waits) entries.add(checkpoint, place);
    else waiting.push({ place, id, position, entries: new Columns().add(checkpoint, place), waits: waits.map(toWait) });
  });
  return { ids: batch.map(({ id }) => id), tokens: literal(batch.map(({ token }) => token)), entries, marks, waiting };
}

function toWait(wait: Wait): object {
  return {
    ...wait,
    branches: wait.branches.map((branch) => ({ ...branch, child: branch.child && toNewRow(branch.child) })),
  };
}

export function sizeOf({ entries, waits, state }: Checkpoint): number {
  let bytes = state?.value.length ?? 0;
  for (const entry of entries) bytes += entry.value.length;
  for (const wait of waits ?? []) bytes += sizeOfWait(wait);
  return bytes;
}
