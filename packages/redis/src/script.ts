import { createHash } from "node:crypto";
import { sources } from "./lua.generated.ts";

/**
 * What a script does decides what a full server does with it: `adds` is refused whole, while `moves` and `reads`
 * still run, so that workers can drain the backlog. `probes` also runs on servers that are too old for the rest.
 */
const HEADERS = {
  adds: "#!lua\n",
  moves: "#!lua flags=allow-oom\n",
  reads: "#!lua flags=no-writes\n",
  probes: "",
};

declare const signature: unique symbol;

/** One atomic transition. Its arguments and its reply both travel as JSON. */
export interface Script<Args, Reply> {
  /** The ioredis command that runs it. Its hash keeps two versions of Scallion apart on one client. */
  readonly command: string;
  readonly lua: string;
  readonly [signature]?: (args: Args) => Reply;
}

/** The Lua that engines can include: see the head of each file. */
export const library: Readonly<Record<"liveness" | "shelf" | "rates" | "leave", string>> = sources;

export function script<Args, Reply>(
  effect: keyof typeof HEADERS,
  includes: readonly string[],
  body: string,
): Script<Args, Reply> {
  const main = `local function main()\n${body}\nend\nreturn cjson.encode(main())`;
  const lua = HEADERS[effect] + [sources.prelude, ...includes, main].join("\n");
  return { command: `scallion${createHash("sha256").update(lua).digest("hex").slice(0, 16)}`, lua };
}

/** Lua cannot tell an empty list from an empty object. */
export type LuaList<T> = readonly T[] | Record<string, never>;

export function list<T>(value: LuaList<T>): readonly T[] {
  return Array.isArray(value) ? value : [];
}
