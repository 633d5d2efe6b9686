import type { GlobalRule, WorkerInfo } from "@scallion/runtime";

/** The sort of a `Reason`, for programs. */
export type Cause =
  | "ended"
  | "running"
  | "undoing"
  | "delayed"
  | "backoff"
  | "sleeping"
  | "signal"
  | "event"
  | "child"
  | "paused"
  | "no-worker"
  | "key-limit"
  | "order"
  | "concurrency"
  | "rate"
  | "window"
  | "backlog";

/** One thing that keeps work from running. */
export interface Reason {
  readonly cause: Cause;
  /** A sentence for people. It holds users' text. */
  readonly text: string;
  /** The consumer group that it is about, for a message. */
  readonly group?: string;
  /** The work that it waits for, or that holds the limit. */
  readonly ids?: readonly string[];
  readonly until?: Date | undefined;
  /** The name of the signal or event that it waits for. */
  readonly awaits?: string;
}

/** What there is to know about work that no worker holds, whatever its engine. */
export interface Situation {
  readonly name: string;
  readonly key: string | undefined;
  /** Those that are alive in its queue, schema or group. */
  readonly workers: readonly WorkerInfo[];
  readonly isDue: boolean;
  /** Each thing that it belongs to and that is paused, as the subject of a sentence. */
  readonly paused: readonly string[];
  /** What is running with its name and key, or with its name. */
  running(sharing: "key" | "name"): Promise<readonly string[]>;
  /** Each workflow queue has limits of its own, where all the tasks of a queue share theirs. */
  readonly sharesLimits: boolean;
  /** The first that was sent with its name and key and has yet to run, if that is another. */
  ahead(): Promise<string | undefined>;
}

const IDS_NAMED = 5;

const named = (ids: readonly string[]) =>
  ids.slice(0, IDS_NAMED).join(", ") + (ids.length > IDS_NAMED ? ` and ${ids.length - IDS_NAMED} more` : "");
const heldBy = (workers: readonly WorkerInfo[]) => workers.flatMap(({ held }) => held);

/** What keeps workers from taking it. For work that is due there is always something. */
export async function obstacles(situation: Situation): Promise<Reason[]> {
  const { name, workers, isDue, paused } = situation;
  const able = workers.filter(({ names }) => names.includes(name));
  const reasons = paused.map((what): Reason => ({ cause: "paused", text: `${what} is paused` }));
  if (able.length === 0) return [...reasons, { cause: "no-worker", text: `No live worker handles "${name}"` }];
  if (!isDue) return reasons;

  const open = able.find(({ rules }) => Object.hasOwn(rules, name));
  if (!open)
    return [...reasons, { cause: "window", text: `"${name}" is outside the times of day at which it may run` }];
  reasons.push(...(await limitsReached(situation, open)));
  if (reasons.length > 0) return reasons;
  const ids = heldBy(able);
  const text = `It is due, and waits for a free slot. The workers that can take it hold ${ids.length} others`;
  return [...ratesOf(situation, open), { cause: "backlog", text, ids: ids.slice(0, IDS_NAMED) }];
}

async function limitsReached(situation: Situation, { rules, limits }: WorkerInfo): Promise<Reason[]> {
  const { name, key, workers } = situation;
  const { perKey, ordered, globalConcurrency } = rules[name] ?? {};
  const reasons: Reason[] = [];
  const check = async (
    cause: Reason["cause"],
    what: string,
    most: number | undefined,
    read: () => Promise<readonly string[]>,
  ) => {
    const ids = most === undefined ? [] : await read();
    if (most !== undefined && ids.length >= most)
      reasons.push({ cause, ids, text: `${what} is at its limit of ${most} at once, held by ${named(ids)}` });
  };
  if (key !== undefined) {
    await check("key-limit", `The key "${key}"`, perKey, () => situation.running("key"));
    const first = ordered ? await situation.ahead() : undefined;
    if (first)
      reasons.push({ cause: "order", ids: [first], text: `The key "${key}" is ordered, and ${first} comes first` });
  }
  await check("concurrency", `"${name}"`, globalConcurrency, () => situation.running("name"));
  const sameQueue = workers.filter(({ names }) => situation.sharesLimits || names.includes(name));
  await check("concurrency", "Its queue", limits.globalConcurrency, async () => heldBy(sameQueue));
  return reasons;
}

/** A store does not tell how much of a rate is spent, so these are given only where nothing else is in the way. */
function ratesOf({ name, key }: Situation, { rules, limits }: WorkerInfo): Reason[] {
  const rates: Array<[what: string, rate: GlobalRule["rate"]]> = [
    [`The key "${key}"`, key === undefined ? undefined : rules[name]?.ratePerKey],
    [`"${name}"`, rules[name]?.rate],
    ["Its queue", limits.rate],
  ];
  return rates.flatMap(([what, rate]) =>
    rate ? [{ cause: "rate", text: `${what} may start only ${rate.limit} in any ${rate.per} ms` }] : [],
  );
}
