import type { ClaimedRun, NewRun, Recorded, Slot } from "../store.ts";

/** A claimed run as `exchange` gives it. */
export type RunRow = [
  id: string,
  name: string,
  attempt: number,
  suspect: boolean,
  crashes: number,
  parent: string | null,
  createdAt: number,
  envelope: string,
  body: string,
  history: Recorded[] | null,
  waits: Slot[] | null,
];

export function fromRunRow(row: RunRow, token: number): ClaimedRun {
  const [id, name, attempt, suspect, crashes, parent, createdAt, envelope, body, history, waits] = row;
  const indebted = attempt > 1 || crashes > 0;
  return {
    id,
    token,
    name,
    attempt,
    suspect,
    envelope,
    body,
    parent: parent ?? undefined,
    createdAt,
    indebted,
    history: history ?? [],
    waits: waits ?? [],
  };
}

/** A run as `add_runs` takes it. */
export function toNewRow({ id, name, envelope, body, options }: NewRun): object {
  return { id, name, envelope, body, delay: options.delay ?? 0 };
}
