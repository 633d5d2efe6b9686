import {
  type About,
  type Attached,
  type BeatArgs,
  type BeatReply,
  binary,
  type Living,
  type LuaList,
  library,
  type ShelfArgs,
  type ShelfPage,
  script,
  type WithCall,
} from "@scallion/redis";
import type { Claim, CRASH_RULE, Exchange, Exchanged, Item, LIVENESS, Loss, Rule } from "@scallion/runtime";
import type { PartitionStats, StoredDelivery } from "../standings.ts";
import type { Fields, GroupAction, NewEntry, Reserved } from "../store.ts";
import { sources } from "./scripts.generated.ts";

const stream = [sources.stream];
const group = [library.liveness, library.shelf, sources.stream, sources.group];
const claims = [...group, sources.lines, sources.locks, sources.claims];
const claiming = [...claims, library.rates, sources.settle, sources.take, sources.claim];
const removing = [...claims, sources.remove];

type EntryRow = [id: string, fields: Fields];

export interface Claimed extends Pick<Exchanged<Item>, "dueIn" | "tight" | "throttled"> {
  refused: LuaList<[place: number, loss: Loss]>;
  /** False only on a resend, for an entry that has since been trimmed or given to another worker. */
  entries: LuaList<[id: string, fields: Array<Attached<Fields[number]>>] | false>;
  attachments?: Buffer[];
  /** The places of those that had been set aside. */
  again: LuaList<number>;
  failures: LuaList<string | false>;
  suspect?: string;
}

export interface Letter {
  id: string;
  fields: Fields;
  error: string;
  failedAt: number;
  attempt: number;
}

export type Extra = Omit<NewEntry, "fields" | "route"> & { size: number };

export type Managed = "missing" | "unchanged" | "done" | "in use" | "more" | "busy";

type Worker = { worker: string; rule: Rule };
type Activity = { completed: number; failed: number; workers: LuaList<Living> };
type DeliveryRow = Omit<StoredDelivery, "group" | "holders"> & { holders: LuaList<string> };
type Chores = {
  about: About;
  crash: typeof CRASH_RULE;
  rule: Rule;
  after: string;
  broadcast: boolean;
  retention: number | undefined;
};
type Browse = { from: string; count: number; newestFirst: boolean };

export const streamScripts = {
  publish: script<WithCall<{ extras: ReadonlyArray<Extra | false> }>, { ids: string[]; duplicates: LuaList<number> }>(
    "adds",
    stream,
    sources.publish,
  ),
  survey: script<object, { length: number; delayed: number; groups: LuaList<string> }>("reads", stream, sources.survey),
  browse: binary(script<Browse, { entries: LuaList<EntryRow>; exhausted: boolean }>("reads", stream, sources.browse)),
};

export const groupScripts = {
  exchange: binary(
    script<Exchange & Worker & { suspectAfter: number; poll: number | undefined }, Claimed>(
      "moves",
      claiming,
      sources.exchange,
    ),
  ),
  reserve: script<Worker & { ids: string[]; keys: string[]; tokens: number[] | undefined }, Reserved[]>(
    "moves",
    claims,
    sources.reserve,
  ),
  ackFirst: script<Worker & { claims: readonly Claim[] }, boolean[]>("moves", claims, sources["ack-first"]),
  beat: script<Chores & BeatArgs, BeatReply & { lost: number; created: boolean }>("moves", removing, sources.beat),
  leave: script<Worker, boolean>("moves", claims, library.leave),
  manage: script<WithCall<GroupAction & { rules?: typeof LIVENESS }>, Managed>("moves", removing, sources.manage),
  stats: script<object, PartitionStats | false>("moves", group, sources.stats),
  activity: script<{ rules: typeof LIVENESS }, Activity>("reads", claims, sources.activity),
  delivery: binary(script<{ id: string }, DeliveryRow | false>("reads", claims, sources.delivery)),
  readDead: binary(script<ShelfArgs, ShelfPage<Letter>>("reads", group, sources["dead-read"])),
  clearDead: script<WithCall<{ ids: readonly string[]; replay: boolean }>, number>(
    "moves",
    claims,
    sources["dead-clear"],
  ),
};
