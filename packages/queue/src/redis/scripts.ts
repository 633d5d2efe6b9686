import {
  type About,
  type Attached,
  type BeatArgs,
  type BeatReply,
  type Living,
  type LuaList,
  library,
  type ShelfArgs,
  type ShelfPage,
  script,
  type WithCall,
} from "@scallion/redis";
import type {
  Activity,
  Answer,
  CRASH_RULE,
  Exchange,
  Exchanged,
  GlobalRule,
  Item,
  LIVENESS,
  Loss,
  Placement,
  Rules,
  Settlement,
  Standing,
  Stats,
  Status,
  StoredSchedule,
  Tick,
} from "@scallion/runtime";
import type { JobQuery, Position, Report } from "../store.ts";
import { sources } from "./scripts.generated.ts";

const layout = [library.liveness, library.shelf, sources.layout];
const moves = [...layout, sources.lines, sources.leases, sources.exit, sources.due];
const adding = [...moves, sources.add];
const settling = [...moves, sources.settle];
const claiming = [
  ...settling,
  library.rates,
  sources.batch,
  sources["take-ready"],
  sources["take-turns"],
  sources.claim,
];
const reading = [...moves, sources.describe, sources.walk];

export interface Claimed extends Pick<Exchanged<Item>, "dueIn" | "tight" | "throttled"> {
  refused: LuaList<[place: number, loss: Loss]>;
  ids: LuaList<string>;
  /** False only on a resend, for a job that the worker no longer holds. */
  records: LuaList<Attached<string> | false>;
  attachments?: Buffer[];
  failures: LuaList<string | false>;
  suspect?: string;
}

export interface Letter {
  cursor: number;
  id: string;
  record: string;
  error: string;
  failedAt: number;
  attempt: number;
}

export interface Described {
  id: string;
  status: Status;
  record: string;
  errors: string;
  progress?: string;
  dueAt?: number;
  endedAt?: number;
  worker?: string;
}

export type Retention = { ended: number; dead: number | undefined };

type Id = { id: string };
type Ids = { ids: readonly string[] };
type Worker = { worker: string };
type Holder = { holder: string };
type Placements = { placements: ReadonlyArray<(Placement & { customId?: true }) | false> };
/** Settlements by column, which Lua reads far faster than one table for each. `others` are those that did not complete. */
export type Settled = { ids: string[]; tokens: string[]; values: string[]; others: Record<number, Settlement> };
type ExchangeArgs = Omit<Exchange, "settlements"> & { settled: Settled } & Worker & {
    rules: Rules;
    limits: GlobalRule;
    suspectAfter: number;
  };
type ChoreArgs = { about: About; crash: typeof CRASH_RULE; retention: Retention };
type WalkArgs = JobQuery & { cursor: Position };
type Leased = { now: number; due: LuaList<StoredSchedule>; dueIn?: number };

export const scripts = {
  enqueue: script<WithCall<Placements & { tokenTtl: number }>, LuaList<[place: number, id: string, name: string]>>(
    "adds",
    adding,
    sources.enqueue,
  ),
  enqueuePlain: script<WithCall<object>, LuaList<never>>("adds", moves, sources["enqueue-plain"]),
  exchange: script<ExchangeArgs, Claimed>("moves", claiming, sources.exchange),
  beat: script<ChoreArgs & BeatArgs, BeatReply & { tickIn?: number; newcomer: boolean }>("moves", moves, sources.beat),
  leave: script<Worker, boolean>("moves", moves, library.leave),
  progress: script<Worker & { reports: readonly Report[] }, true>("moves", moves, sources.progress),
  cancelled: script<Worker & Ids, LuaList<string>>("reads", settling, sources.cancelled),
  cancel: script<WithCall<Id & { remove: boolean }>, "cancelled" | "ended" | "missing">("moves", moves, sources.cancel),
  pause: script<WithCall<{ key: string; paused: boolean }>, boolean>("moves", moves, sources.pause),
  status: script<Id, Status | false>("moves", moves, sources.status),
  info: script<Id, Described | false>("moves", reading, sources.info),
  watch: script<Ids, Standing[]>("moves", moves, sources.watch),
  stats: script<object, Partial<Stats> | false>("moves", moves, sources.stats),
  activity: script<object, Omit<Activity, "waiting"> & { waiting: LuaList<string> }>(
    "reads",
    reading,
    sources.activity,
  ),
  workers: script<{ rules: typeof LIVENESS }, LuaList<Living>>("reads", layout, sources.workers),
  list: script<WalkArgs & { limit: number }, { jobs: LuaList<Described>; cursor?: Position }>(
    "moves",
    reading,
    sources.list,
  ),
  purge: script<WithCall<WalkArgs>, { removed: number; cursor?: Position }>("moves", reading, sources.purge),
  readDead: script<ShelfArgs, ShelfPage<Letter>>("reads", moves, sources["dead-read"]),
  clearDead: script<WithCall<Ids & { replay: boolean; body?: string | undefined }>, number>(
    "moves",
    moves,
    sources["dead-clear"],
  ),
  takePins: script<Holder & { lease: number }, LuaList<Answer>>("moves", layout, sources["pins-take"]),
  releasePins: script<Holder & Ids & { unheeded: readonly string[] }, true>("moves", moves, sources["pins-release"]),
  putSchedule: script<WithCall<{ name: string; schedule?: StoredSchedule }>, boolean>(
    "moves",
    layout,
    sources["schedule-put"],
  ),

  leaseTicks: script<{ most: number; ms: number }, Leased>("moves", layout, sources["schedule-lease"]),
  fireTick: script<Tick & Placements, boolean>("adds", adding, sources["schedule-fire"]),
};
