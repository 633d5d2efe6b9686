import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import type { Client } from "./client.ts";
import { sources } from "./lua.generated.ts";
import { prune } from "./prune.ts";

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
  readonly lua: string;
  /** Its reply may hold bytes that are not UTF-8, each run of which is to come as a Buffer. */
  readonly binary?: true;
  readonly [signature]?: (args: Args) => Reply;
}

/** The Lua that engines can include: see the head of each file. */
export const library: Readonly<Record<"liveness" | "shelf" | "rates" | "leave", string>> = sources;

export function script<Args, Reply>(
  effect: keyof typeof HEADERS,
  includes: readonly string[],
  body: string,
): Script<Args, Reply> {
  const main = `local function main()\n${body}\nend\nreturn { now, cjson.encode((main())), unpack(attachments) }`;
  let lua: string | undefined;
  return {
    // On first use, since a process runs few of the scripts that it imports.
    get lua() {
      lua ??= HEADERS[effect] + prune([sources.prelude, ...includes].join("\n"), main);
      return lua;
    },
  };
}

/** It takes the number of keys, the keys and ARGV, and has its client for `this`. */
type Command = (argv: ReadonlyArray<string | Buffer>) => Promise<RawReply>;
const commands = new WeakMap<Client, Map<object, Command>>();

/** The ioredis command that runs a script. */
export function commandFor(client: Client, script: Pick<Script<never, unknown>, "lua">): Command {
  const known = commands.get(client)?.get(script);
  if (known) return known;
  // The hash keeps two versions of Scallion apart on one client.
  const name = `scallion${createHash("sha256").update(script.lua).digest("hex").slice(0, 16)}`;
  client.defineCommand(name, { lua: script.lua });
  const command: Command = Reflect.get(client, `${name}Buffer`);
  commands.set(client, (commands.get(client) ?? new Map()).set(script, command));
  return command;
}

export function binary<Args, Reply>(plain: Script<Args, Reply>): Script<Args, Reply> {
  return Object.assign(plain, { binary: true } as const);
}

/** A text in a reply, or its place among the reply's `attachments`. See `attach` in Lua. */
export type Attached<Text> = Text | number;

/** What every script gives. */
type RawReply = [now: number | string, json: Buffer, ...attachments: Buffer[]];

export function parseReply(
  [, json, ...attachments]: RawReply,
  script: Pick<Script<never, unknown>, "binary">,
): unknown {
  const reply = parseJson(json, script.binary === true);
  return attachments.length === 0 ? reply : Object.assign(reply as object, { attachments });
}

function parseJson(reply: Buffer, binary: boolean): unknown {
  if (!binary || isUtf8(reply)) return JSON.parse(reply.toString());
  // Lua passes bytes through as they are, and in Latin-1 each is one character.
  return JSON.parse(reply.toString("latin1"), (_key, value) =>
    typeof value === "string" ? textIfUtf8(Buffer.from(value, "latin1")) : value,
  );
}

export const textIfUtf8 = (bytes: Buffer): string | Buffer => (isUtf8(bytes) ? bytes.toString() : bytes);

/** Lua cannot tell an empty list from an empty object. */
export type LuaList<T> = readonly T[] | Record<string, never>;

export function list<T>(value: LuaList<T>): readonly T[] {
  return Array.isArray(value) ? value : [];
}
