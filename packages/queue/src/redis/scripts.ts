import {
  type BeatArgs,
  type BeatReply,
  type LuaList,
  library,
  type ShelfArgs,
  type ShelfPage,
  script,
  type WithCall,
} from "@scallion/redis";
import type { Exchange, Loss, Standing, Stats, Status } from "@scallion/runtime";
import { sources } from "./scripts.generated.ts";

const layout = [library.liveness, library.shelf, sources.layout];
type Ids = { ids: readonly string[] };

export interface Claimed {
  refused: LuaList<[place: number, loss: Loss]>;
  ids: LuaList<string>;
  /** False only on a resend, for a job that has since been removed. */
  records: LuaList<string | false>;
  failures: LuaList<string | false>;
  suspect?: string;
  dueIn?: number;
}

export interface Letter {
  id: string;
  record: string;
  error: string;
  failedAt: number;
  attempt: number;
}

type EnqueueArgs = { special: Record<number, { delay: number }> };
type ExchangeArgs = Exchange & { worker: string; names: readonly string[]; suspectAfter: number };
type ChoreArgs = { about: { names: readonly string[] }; crash: { limit: number; error: string }; retention: number };

export const scripts = {
  enqueue: script<WithCall<EnqueueArgs>, LuaList<[place: number, name: string]>>("adds", layout, sources.enqueue),
  exchange: script<ExchangeArgs, Claimed>("moves", [...layout, sources.settle, sources.claim], sources.exchange),
  beat: script<ChoreArgs & BeatArgs, BeatReply>("moves", layout, sources.beat),
  leave: script<{ worker: string }, boolean>("moves", layout, library.leave),
  cancel: script<WithCall<{ id: string }>, "cancelled" | "ended" | "missing">("moves", layout, sources.cancel),
  status: script<Ids, Array<Status | false>>("reads", layout, sources.status),
  watch: script<Ids, Standing[]>("moves", layout, sources.watch),
  stats: script<object, Partial<Stats>>("reads", layout, sources.stats),
  readDead: script<ShelfArgs, ShelfPage<Letter>>("reads", layout, sources["dead-read"]),
  clearDead: script<WithCall<Ids & { replay: boolean }>, number>("moves", layout, sources["dead-clear"]),
};
