// The workers and the schedules of every place.
import type { Schedule, WorkerInfo } from "@scallion/runtime/types";
import { isWithin, type Place, placeOf, type Scope } from "./places.ts";
import type { Sources } from "./sources.ts";

/** A live worker, and where it takes from. */
export type PlacedWorker = WorkerInfo & Place;
/** A schedule, and where it is kept. */
export type PlacedSchedule = Schedule & Place;

/** An app has a worker on each of its engines, even on one for which it has no handler. */
export const withHandlers = (workers: readonly WorkerInfo[]): WorkerInfo[] =>
  workers.filter(({ names }) => names.length > 0);

export async function workers(sources: Sources, scope: Scope): Promise<PlacedWorker[]> {
  const [work, groups = []] = await Promise.all([sources.work(scope), sources.broker(scope)?.activity()]);
  const ofWork = work.map(async (home) =>
    withHandlers(await home.engine.workers()).map((worker) => ({ ...placeOf(home), ...worker })),
  );
  const ofGroups = groups.flatMap(({ stream, group, workers }) =>
    workers.map((worker): PlacedWorker => ({ kind: "message", source: stream, group, ...worker })),
  );
  return [...(await Promise.all(ofWork)).flat(), ...ofGroups.filter((place) => isWithin(place, scope))];
}

export async function schedules(sources: Sources, scope: Scope): Promise<PlacedSchedule[]> {
  const lists = (await sources.work(scope)).map(async (home) =>
    (await home.engine.schedules.list()).map((schedule) => ({ ...placeOf(home), ...schedule })),
  );
  return (await Promise.all(lists)).flat();
}
