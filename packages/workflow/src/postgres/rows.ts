import { ClaimedItem, type Original, type Rule } from "@scallion/runtime";
import type { ClaimedRun, NewRun, Past } from "../store.ts";
import { fieldTags } from "../tags.ts";

/** A claimed run as `exchange` gives it. */
export type RunRow = [
  id: string,
  name: string,
  keyed: boolean,
  attempt: number,
  suspect: boolean,
  crashes: number,
  parent: string | null,
  createdAt: number,
  envelope: string,
  body: string,
  past: Past | null,
];

/** A duplicate as `add_runs` gives it. */
export type DuplicateRow = [place: number, id: string, name: string];

const NO_PAST: Past = { history: [], waits: [], state: null, undoing: null };

/** A run that `exchange` has claimed. */
export class RunFromRow extends ClaimedItem implements ClaimedRun {
  readonly parent: string | undefined;
  readonly createdAt: number;
  readonly indebted: boolean;
  readonly history: Past["history"];
  readonly waits: Past["waits"];
  readonly state: Past["state"];
  readonly undoing: Past["undoing"];

  /** `rule` has the limits of its workflow, and `queueLimited` says whether its queue has any. */
  constructor(row: RunRow, token: number, rule: Rule | undefined, queueLimited: boolean) {
    const [id, name, keyed, attempt, suspect, crashes, parent, createdAt, envelope, body, past] = row;
    const limited = queueLimited || rule?.globalConcurrency !== undefined || (keyed && rule?.perKey !== undefined);
    super({ id, token, name, attempt, suspect, limited, envelope, body });
    this.parent = parent ?? undefined;
    this.createdAt = createdAt;
    this.indebted = attempt > 1 || crashes > 0;
    ({ history: this.history, waits: this.waits, state: this.state, undoing: this.undoing } = past ?? NO_PAST);
  }
}

/** A run as `add_runs` takes it. */
export function toNewRow({ id, name, envelope, body, metadata, placement, parent, brood, patience }: NewRun): object {
  const tags = metadata === undefined ? undefined : fieldTags(metadata);
  return { id, name, envelope, body, tags, parent, brood, patience, ...placement };
}

export const toOriginal = ([, id, name]: DuplicateRow): Original => ({ id, name });
