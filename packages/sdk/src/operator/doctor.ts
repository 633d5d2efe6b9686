import { type Check, checksOf } from "@scallion/runtime";
import { type GroupStanding, overview, type WorkStanding } from "./overview.ts";
import { labelOf, type Place } from "./places.ts";
import { expected, type Family, gather, type Sources, type WorkSource } from "./sources.ts";

const checksAt = (place: Place) => checksOf(labelOf(place).replaceAll('"', ""));

function judge(standing: WorkStanding | GroupStanding): Check[] {
  const { ok, warn, fail } = checksAt(standing);
  const { unhandled, workers, paused } = standing;
  const parts = "counts" in standing ? [...standing.pausedNames, ...standing.pausedKeys] : [];
  const [dead, lost] = "counts" in standing ? [standing.counts.failed, 0] : [standing.dead, standing.lost];
  return [
    // Its format was checked before it was read.
    standing.kind === "message" && ok("format", "this version can read it"),
    unhandled.length > 0
      ? fail("workers", `no live worker can take ${unhandled.join(", ")}`, "Start a worker that has the handler")
      : ok("workers", `${workers} live, and no work is left without one`),
    (paused || parts.length > 0) && warn("paused", paused ? "all of it" : parts.join(", "), "Run scallion resume"),
    dead > 0 && warn("dead letters", String(dead), "Run scallion dlq list"),
    lost > 0 && warn("lost", `${lost} messages were trimmed before it had finished with them`, "Raise maxlen"),
  ].filter((check) => check !== false);
}

/** Ticks are fired by workers, so with none a schedule leaves no backlog to be noticed by. */
async function judgeSchedules(home: WorkSource): Promise<Check[]> {
  const [schedules, workers] = await Promise.all([home.engine.schedules.list(), home.engine.workers()]);
  const orphans = schedules.filter(({ target }) => !workers.some(({ names }) => names.includes(target)));
  const detail = `no live worker can take what ${orphans.map(({ name }) => name).join(", ")} would send`;
  return orphans.length === 0
    ? []
    : [checksAt(home).warn("schedules", detail, "Start a worker, or remove the schedule")];
}

async function examine(sources: Sources, { kind, server, names, open }: Family): Promise<Check[]> {
  const { ok, fail } = checksOf(kind === "task" ? "Redis" : "Postgres");
  let [settings, ofSources]: [Check[], Check[]] = [[], []];
  try {
    if (server) {
      settings = [ok("reachable", "yes"), ...(await server.examine())];
      ofSources = (await Promise.all((await names()).map((name) => server.examineSource(name)))).flat();
    }
  } catch (error) {
    if (settings.length > 0) return [...settings, fail("data", (error as Error).message)];
    return [fail("reachable", (error as Error).message, "Check the URL and the password, and that the server is up")];
  }
  const work = await overview(sources, { kind });
  const streams = kind === "task" && sources.broker({}) ? await overview(sources, { kind: "message" }) : undefined;
  // Why a queue or a schema cannot be read has most likely been said above.
  const problems = [
    ...(ofSources.every(({ verdict }) => verdict === "ok") ? work.problems : []),
    ...(streams?.problems ?? []),
  ];
  const schedules = await gather([...work.queues, ...work.workflows].map(({ source }) => judgeSchedules(open(source))));
  return [
    ...settings,
    ...ofSources,
    ...[...work.queues, ...work.workflows, ...(streams?.streams ?? [])].flatMap(judge),
    ...schedules.found,
    ...[...problems, ...schedules.errors.map(({ message }) => message)].map((problem) => fail("data", problem)),
  ];
}

export async function doctor(sources: Sources): Promise<Check[]> {
  return (await Promise.all(sources.families({}).map((family) => examine(sources, expected(family))))).flat();
}
