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
import type { Claim, CRASH_RULE, Exchange, Loss } from "@scallion/runtime";
import type { Fields, NewEntry, Reserved } from "../store.ts";
import { sources } from "./scripts.generated.ts";

const group = [library.liveness, library.shelf, sources.group];

export interface Claimed {
  refused: LuaList<[place: number, loss: Loss]>;
  /** False only on a resend, for an entry that has since been trimmed. */
  entries: LuaList<[id: string, fields: Fields] | false>;
  /** How many of the first entries had been set aside. */
  again: number;
  failures: LuaList<string | false>;
  suspect?: string;
  dueIn?: number;
}

export interface Letter {
  id: string;
  fields: Fields;
  error: string;
  failedAt: number;
  attempt: number;
}

export type KeyRequest = Claim & { key: string; ttl: number };
type Groups = { length: number; groups: LuaList<{ name: string; lag: number; pending: number }> };

export const streamScripts = {
  publish: script<WithCall<{ entries: readonly NewEntry[]; tokenTtl: number }>, string[]>("adds", [], sources.publish),
  retire: script<{ tokens: readonly string[]; ttl: number }, true>("moves", [], sources.retire),
  groups: script<object, Groups>("reads", [], sources.groups),
};

export const groupScripts = {
  exchange: script<Exchange & { worker: string; suspectAfter: number }, Claimed>("moves", group, sources.exchange),
  reserve: script<{ worker: string; requests: readonly KeyRequest[] }, Reserved[]>("moves", group, sources.reserve),
  beat: script<{ crash: typeof CRASH_RULE } & BeatArgs, BeatReply & { lost: number }>("moves", group, sources.beat),
  leave: script<{ worker: string }, boolean>("moves", group, library.leave),
  stats: script<object, { aside: number; dead: number }>("reads", group, sources.stats),
  readDead: script<ShelfArgs, ShelfPage<Letter>>("reads", group, sources["dead-read"]),
  clearDead: script<WithCall<{ ids: readonly string[]; replay: boolean }>, number>(
    "moves",
    group,
    sources["dead-clear"],
  ),
};
