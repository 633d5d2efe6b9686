// How every place is doing.
import type { Stats, WorkerInfo } from "@scallion/runtime/types";
import type { Broker, GroupStats } from "@scallion/streams";
import { isWithin, labelOf, nothingCalled, type Place, type Scope } from "./places.ts";
import { withHandlers } from "./rosters.ts";
import { expected, gather, membersOf, type Sources, type WorkSource } from "./sources.ts";

/** How a queue, a schema or a consumer group is doing. */
interface Standing extends Place {
  /** Totals that only grow, whatever is replayed or removed. Two readings give a rate. */
  readonly totals: { readonly completed: number; readonly failed: number };
  /** How long the oldest work that is due has been waiting, in milliseconds, or 0. */
  readonly oldestAge: number;
  readonly paused: boolean;
  /** How many live workers take from it. */
  readonly workers: number;
  /** The names that have work due and no live worker. */
  readonly unhandled: readonly string[];
}

/** How a queue or a schema is doing. */
export interface WorkStanding extends Standing {
  readonly kind: "task" | "workflow";
  readonly counts: Stats;
  readonly pausedKeys: readonly string[];
  /** Only a workflow can be paused by name. */
  readonly pausedNames: readonly string[];
}

/** `group` is undefined for a stream that has none yet. The counts are those of `broker.stats()`. */
export interface GroupStanding extends Standing, Omit<GroupStats, "stream" | "group"> {
  readonly kind: "message";
}

/** How every place was doing at one time. */
export interface Overview {
  readonly at: Date;
  readonly queues: readonly WorkStanding[];
  readonly workflows: readonly WorkStanding[];
  readonly streams: readonly GroupStanding[];
  /** Why something is missing from the above. A server that is down does not hide the other. */
  readonly problems: readonly string[];
}

const processesOf = (workers: readonly WorkerInfo[]) => new Set(workers.map(({ host, pid }) => `${host} ${pid}`)).size;

export async function pausesOf(home: WorkSource): Promise<{ all: boolean; names: string[]; keys: string[] }> {
  if (home.kind === "workflow") return home.engine.paused();
  const { queue, keys } = await home.engine.paused();
  return { all: queue, names: [], keys };
}

async function standingOf(home: WorkSource): Promise<WorkStanding> {
  const { kind, source, engine } = home;
  const [counts, { completed, failed, oldestAge, waiting }, workers, paused] = await Promise.all([
    engine.stats(),
    engine.activity(),
    engine.workers().then(withHandlers),
    pausesOf(home),
  ]);
  return {
    kind,
    source,
    counts,
    totals: { completed, failed },
    oldestAge,
    paused: paused.all,
    pausedKeys: paused.keys,
    pausedNames: paused.names,
    workers: processesOf(workers),
    unhandled: waiting.filter((name) => !workers.some(({ names }) => names.includes(name))).sort(),
  };
}

async function standingsOf(broker: Broker): Promise<GroupStanding[]> {
  const [rows, activity] = await Promise.all([broker.stats(), broker.activity()]);
  const byGroup = new Map(activity.map((each) => [`${each.stream}\0${each.group}`, each]));
  return rows.map(({ stream, ...row }) => {
    const { completed = 0, failed = 0, workers = [] } = byGroup.get(`${stream}\0${row.group}`) ?? {};
    const isStranded = row.group !== undefined && row.lag + row.pending > 0 && workers.length === 0;
    return {
      kind: "message",
      source: stream,
      ...row,
      totals: { completed, failed },
      workers: processesOf(workers),
      unhandled: isStranded ? [stream] : [],
    };
  });
}

export async function overview(sources: Sources, scope: Scope): Promise<Overview> {
  const broker = sources.broker(scope);
  const members = await gather(sources.families(scope).map((family) => membersOf(expected(family), scope)));
  const [work, groups] = await Promise.all([
    gather(
      members.found.map((home) =>
        standingOf(home).then(
          (standing) => [standing],
          ({ message }) => Promise.reject(new Error(`Cannot read the ${labelOf(home)}: ${message}`)),
        ),
      ),
    ),
    gather(broker ? [standingsOf(broker)] : []),
  ]);
  const streams = groups.found.filter((place) => isWithin(place, scope));
  const problems = [...members.errors, ...work.errors, ...groups.errors].map(({ message }) => message);
  if ((scope.source ?? scope.group) !== undefined && work.found.length + streams.length + problems.length === 0)
    throw nothingCalled(scope);
  return {
    at: new Date(),
    queues: work.found.filter(({ kind }) => kind === "task"),
    workflows: work.found.filter(({ kind }) => kind === "workflow"),
    streams,
    problems: [...new Set(problems)],
  };
}
