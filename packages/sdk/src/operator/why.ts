// Why a piece of work is not running: first what it waits for itself, then what keeps workers from taking it.
import type { Status, WorkerInfo } from "@scallion/runtime";
import type { Delivery } from "@scallion/streams";
import type { StepRecord } from "@scallion/workflow";
import type { Found, FoundMessage, FoundWork, Item } from "./items.ts";
import { toJson } from "./json.ts";
import { walksOfWork } from "./listing.ts";
import { obstacles, type Reason, type Situation } from "./obstacles.ts";
import { pausesOf } from "./overview.ts";
import { labelOf } from "./places.ts";
import type { WorkSource } from "./sources.ts";
import { pageThrough } from "./walks.ts";

/** What `why` gives. */
export interface Explanation {
  readonly item: Item;
  /** At least one. */
  readonly reasons: readonly Reason[];
}

const ENDINGS: Record<string, string> = {
  completed: "It has completed",
  failed: "It failed for good, and is a dead letter",
  cancelled: "It was cancelled",
  expired: "It expired before it could start",
};
/** Of the work that was sent before it with its key, so many are asked whether they hold up the line. */
const MOST_ASKED = 20;

const withError = (text: string, error: Error | undefined) =>
  error ? `${text}: ${error.name}: ${error.message}` : text;
const at = (time: Date | undefined) => time?.toISOString();

export function reasonsFor(found: Found): Promise<Reason[]> {
  return "message" in found ? reasonsForMessage(found) : reasonsForWork(found);
}

/** For what has ended or is held by a worker, which is then all that there is to say. */
function settled(
  { status = "queued", error, worker }: Pick<Item, "status" | "error" | "worker">,
  workers: readonly WorkerInfo[],
): Reason | undefined {
  const ending = ENDINGS[status];
  if (ending) return { cause: "ended", text: withError(ending, status === "failed" ? error : undefined) };
  if (worker === undefined) return undefined;
  const holder = workers.find(({ id }) => id === worker);
  if (!holder) return { cause: "no-worker", text: "The worker that holds it seems dead. A live one will take it back" };
  const where = `on ${holder.host}, in process ${holder.pid}`;
  return status === "undoing"
    ? { cause: "undoing", text: `Its steps are being undone ${where}` }
    : { cause: "running", text: `It is running ${where}` };
}

function waitsOfStep(step: StepRecord): Reason[] {
  const { name, kind, until, run, sent, awaits = [], undo } = step;
  const retry = undo?.until
    ? { ...undo, what: "undo of the step" }
    : until && kind === "step" && { ...step, what: "step" };
  if (retry) {
    const text = `The ${retry.what} "${name}" is in backoff until ${at(retry.until)}, after attempt ${retry.attempts.length} failed`;
    return [{ cause: "backoff", until: retry.until, text: withError(text, retry.attempts.at(-1)?.error) }];
  }
  if (step.status !== "waiting") return [];
  const waits = (what: string) => `The step "${name}" waits for ${what}${until ? `, until ${at(until)}` : ""}`;
  const reasons = awaits.map(({ signal, event = "", match }): Reason => {
    if (signal !== undefined) return { cause: "signal", awaits: signal, until, text: waits(`the signal "${signal}"`) };
    const fields = match === undefined ? "" : ` with ${JSON.stringify(toJson(match))}`;
    return { cause: "event", awaits: event, until, text: waits(`the event "${event}"${fields}`) };
  });
  if (run !== undefined) reasons.push({ cause: "child", ids: [run], until, text: waits(`the run ${run}`) });
  if (sent) reasons.push({ cause: "child", ids: [sent.id], until, text: waits(`the job ${sent.id} ("${sent.name}")`) });
  return reasons.length > 0
    ? reasons
    : [{ cause: "sleeping", until, text: `The step "${name}" sleeps until ${at(until)}` }];
}

function delayOf(dueAt: Date | undefined, failures: number, error?: Error): Reason {
  if (failures === 0) return { cause: "delayed", until: dueAt, text: `It is delayed until ${at(dueAt)}` };
  const text = `It is in backoff until ${at(dueAt)}, after attempt ${failures} failed`;
  return { cause: "backoff", until: dueAt, text: withError(text, error) };
}

async function waitsOf(home: WorkSource, { id, status, dueAt, error, failures = 0 }: Item): Promise<Reason[]> {
  if (status === "scheduled") return [delayOf(dueAt, failures, error)];
  if (home.kind === "task" || status === "queued") return [];
  return (await home.engine.run(id).steps()).flatMap(waitsOfStep);
}

async function reasonsForWork({ home, item }: FoundWork): Promise<Reason[]> {
  const { id, name, key } = item;
  const [workers, paused] = await Promise.all([home.engine.workers(), pausesOf(home)]);
  const last = settled(item, workers);
  if (last) return [last];

  const alike = async (sharing: "key" | "name", ...status: Status[]) => {
    const walks = walksOfWork(home, { name, ...(sharing === "key" && key && { key }), status });
    return (await pageThrough(walks, { limit: 1000 })).items;
  };
  const waits = await waitsOf(home, item);
  const situation: Situation = {
    name,
    key,
    workers,
    isDue: waits.length === 0,
    paused: [
      paused.all && `The ${labelOf(home)}`,
      paused.names.includes(name) && `The workflow "${name}"`,
      key !== undefined && paused.keys.includes(key) && `The key "${key}"`,
    ].filter((what) => what !== false),
    sharesLimits: home.kind === "task",
    running: async (sharing) => (await alike(sharing, "running")).map((other) => other.id),
    async ahead() {
      const open = await alike("key", "queued", "scheduled", "suspended");
      const line = (home.kind === "workflow" ? open.toReversed() : [...open]).sort((a, b) => +a.sentAt - +b.sentAt);
      for (const other of line.slice(0, MOST_ASKED)) {
        if (other.id === id || other.sentAt > item.sentAt) return undefined;
        const own = await waitsOf(home, other);
        if (own.length === 0 || own.some(({ cause }) => cause === "backoff")) return other.id;
      }
      return undefined;
    },
  };
  const undoing: Reason[] = item.status === "undoing" ? [{ cause: "undoing", text: "It has steps to undo" }] : [];
  return [...undoing, ...waits, ...(await obstacles(situation))];
}

async function reasonsForMessage({ broker, item, message }: FoundMessage): Promise<Reason[]> {
  const { name, key } = item;
  if (message.deliveries.length === 0)
    return [{ cause: "no-worker", text: `No group has subscribed to the stream "${name}"` }];
  const [rows, activity] = await Promise.all([broker.stats(), broker.activity()]);
  const explain = async (delivery: Delivery): Promise<Reason[]> => {
    const isOwn = (row: { stream: string; group: string | undefined }) =>
      row.stream === name && row.group === delivery.group;
    const workers = activity.find(isOwn)?.workers ?? [];
    const last = settled(delivery, workers);
    if (last) return [last];
    const waits = delivery.status === "scheduled" ? [delayOf(delivery.dueAt, delivery.failures)] : [];
    const situation: Situation = {
      name,
      key,
      workers,
      isDue: waits.length === 0,
      paused: rows.find(isOwn)?.paused ? [`The group "${delivery.group}"`] : [],
      sharesLimits: true,
      running: async (sharing) => (sharing === "key" ? delivery.holders : workers.flatMap(({ held }) => held)),
      ahead: async () => delivery.behind,
    };
    return [...waits, ...(await obstacles(situation))];
  };
  const lists = message.deliveries.map(async (delivery) =>
    (await explain(delivery)).map((reason) => ({ ...reason, group: delivery.group })),
  );
  return (await Promise.all(lists)).flat();
}
