// Redis data as the commands that make it again, which unlike DUMP every server takes. Bytes are written as Latin-1.
import { type Client, createClient } from "@scallion/redis";

export type Command = [name: string, ...args: string[]];

const PREFIX = "scallion:";
type Reply = string | Reply[];
const toText = (reply: unknown): Reply =>
  Array.isArray(reply) ? reply.map(toText) : Buffer.isBuffer(reply) ? reply.toString("latin1") : String(reply);
const toBytes = (text: string) => Buffer.from(text, "latin1");
const fieldOf = (pairs: Reply, name: string) => pairs[pairs.indexOf(name) + 1] as string;

async function send(client: Client, ...[name, ...args]: Command): Promise<string[]> {
  return toText(await client.callBuffer(name, args.map(toBytes))) as string[];
}

async function dumpStream(client: Client, key: string): Promise<Command[]> {
  const commands = (await send(client, "XRANGE", key, "-", "+")).map(([id, fields]) =>
    ["XADD", key, id, fields].flat(),
  );
  for (const group of await send(client, "XINFO", "GROUPS", key)) {
    const [name, cursor, read] = ["name", "last-delivered-id", "entries-read"].map((field) => fieldOf(group, field));
    commands.push(["XGROUP", "CREATE", key, name, cursor, "ENTRIESREAD", read]);
    for (const [id, consumer] of await send(client, "XPENDING", key, name as string, "-", "+", "1000"))
      commands.push(["XCLAIM", key, name, consumer, "0", id, "FORCE"]);
  }
  return commands as Command[];
}

async function dumpKey(client: Client, key: string): Promise<Command[]> {
  const inPairs = async (...command: Command) =>
    (await send(client, ...command)).flatMap((first, at, all) =>
      at % 2 ? [] : [[first, all[at + 1]] as [string, string]],
    );
  const type = String(await send(client, "TYPE", key));
  if (type === "stream") return dumpStream(client, key);
  if (type === "hash") return (await inPairs("HGETALL", key)).map((pair) => ["HSET", key, ...pair]);
  if (type === "zset")
    return (await inPairs("ZRANGE", key, "0", "-1", "WITHSCORES")).map(([member, score]) => [
      "ZADD",
      key,
      score,
      member,
    ]);
  if (type === "list") return [["RPUSH", key, ...(await send(client, "LRANGE", key, "0", "-1"))]];
  if (type === "set") return [["SADD", key, ...(await send(client, "SMEMBERS", key))]];
  return [["SET", key, String(await send(client, "GET", key))]];
}

export async function dumpRedis(url: string): Promise<{ format: string; lines: Command[] }> {
  const client = createClient(url, 10_000);
  const keys = (await send(client, "KEYS", "*")).filter((key) => !key.includes(":receipt:")).sort();
  const lines = (await Promise.all(keys.map((key) => dumpKey(client, key)))).flat();
  client.disconnect();
  const formats = lines.filter(([, key, field]) => key?.endsWith(":meta") && field === "format");
  return {
    format: formats.map(([, key, , format]) => `${key?.split(/\W+/)[1]}${format}`).join("-"),
    lines: lines.map((line) => line.map((part) => part.replace(/"host":"[^"]*"/, '"host":"host"')) as Command),
  };
}

export async function loadRedis(client: Client, prefix: string, commands: readonly Command[]): Promise<void> {
  const moved = (part: string) =>
    part.startsWith(PREFIX) && /{|(streams|queues)$/.test(part) ? `${prefix}:${part.slice(PREFIX.length)}` : part;
  await Promise.all(commands.map((command) => send(client, ...(command.map(moved) as Command))));
}
