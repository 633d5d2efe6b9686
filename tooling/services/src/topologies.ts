import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import getPort from "get-port";
import { Redis } from "ioredis";
import { provide } from "./programs.ts";
import { REDIS_BUILDS, type RedisServer, startRedis } from "./redis.ts";
import type { Sandbox } from "./sandbox.ts";

export interface Topology {
  readonly url: string;
  /** The servers that hold data. Behind Sentinel, the first starts as the primary. */
  readonly nodes: readonly RedisServer[];
}

const HOST = "127.0.0.1";
const SLOTS = 16_384;
const SETTLE_TIME = 60_000;

async function ask(port: number, command: string, ...args: Array<string | number>): Promise<string> {
  const client = new Redis(port, HOST, { enableReadyCheck: false });
  try {
    return String(await client.call(command, ...args));
  } finally {
    client.disconnect();
  }
}

async function untilSays(expected: RegExp, ...question: Parameters<typeof ask>): Promise<void> {
  for (const end = Date.now() + SETTLE_TIME; !expected.test(await ask(...question)); await sleep(50)) {
    if (Date.now() > end) throw new Error(`${question.join(" ")} never said ${expected}`);
  }
}

async function untilWhole(nodes: readonly RedisServer[]): Promise<void> {
  for (const { port } of nodes) await untilSays(/cluster_state:ok/, port, "CLUSTER", "INFO");
}

const listed = (parameter: string, nodes: readonly RedisServer[]) =>
  nodes.map(({ port }) => `${parameter}=${HOST}:${port}`).join("&");

/** Three primaries, each with a third of the slots. */
export async function startCluster(sandbox: Sandbox, settings: readonly string[] = []): Promise<Topology> {
  const nodes: RedisServer[] = [];
  for (let index = 0; index < 3; index++) {
    const bus = await getPort({ host: HOST });
    const node = await startRedis(sandbox, ["--cluster-enabled", "yes", "--cluster-port", String(bus), ...settings]);
    const [first, end] = [index, index + 1].map((third) => Math.round((third * SLOTS) / 3)) as [number, number];
    await ask(node.port, "CLUSTER", "ADDSLOTSRANGE", first, end - 1);
    await ask(node.port, "CLUSTER", "SET-CONFIG-EPOCH", index + 1);
    for (const other of nodes) await ask(other.port, "CLUSTER", "MEET", HOST, node.port, bus);
    nodes.push(node);
  }
  await untilWhole(nodes);
  return { url: `redis+cluster://${HOST}:${nodes[0]?.port}?${listed("node", nodes.slice(1))}`, nodes };
}

/** Moves the slot of `key` to the next node of a Cluster, a few keys at a time, as a resharding does. `midway` comes after the keys. */
export async function moveSlot({ nodes }: Topology, key: string, midway?: () => unknown): Promise<void> {
  // A node that has just restarted refuses commands for 2 s.
  await untilWhole(nodes);
  const clients = nodes.map(({ port }) => new Redis(port, HOST));
  try {
    const slot = await (clients[0] as Redis).cluster("KEYSLOT", key);
    const ranges = await (clients[0] as Redis).cluster("SLOTS");
    const owner = ranges.find(([first, last]) => first <= slot && slot <= last)?.[2]?.[1];
    const place = nodes.findIndex(({ port }) => port === owner);
    const [from, to, ...others] = [...clients.slice(place), ...clients.slice(0, place)] as [Redis, Redis, ...Redis[]];
    const [fromId, toId] = [await from.cluster("MYID"), await to.cluster("MYID")];
    await to.cluster("SETSLOT", slot, "IMPORTING", fromId);
    await from.cluster("SETSLOT", slot, "MIGRATING", toId);
    const nextKeys = () => from.callBuffer("CLUSTER", "GETKEYSINSLOT", slot, 100) as Promise<Buffer[]>;
    for (let keys = await nextKeys(); keys.length > 0; keys = await nextKeys())
      await from.call("MIGRATE", HOST, to.options.port as number, "", 0, SETTLE_TIME, "KEYS", ...keys);
    await midway?.();
    for (const node of [to, from, ...others]) await node.cluster("SETSLOT", slot, "NODE", toId);
  } finally {
    for (const client of clients) client.disconnect();
  }
}

/** A primary, a replica, and one Sentinel that fails over a second after the primary stops answering. */
export async function startSentinel(sandbox: Sandbox): Promise<Topology> {
  const primary = await startRedis(sandbox, ["--repl-diskless-sync-delay", "0"]);
  const replica = await startRedis(sandbox, ["--replicaof", HOST, String(primary.port)]);
  await untilSays(/master_link_status:up/, replica.port, "INFO", "replication");
  const [cwd, port] = [sandbox.folder("sentinel"), await getPort({ host: HOST })];
  const settings = [
    `bind ${HOST}`,
    `port ${port}`,
    `sentinel monitor mymaster ${HOST} ${primary.port} 1`,
    "sentinel down-after-milliseconds mymaster 1000",
  ];
  writeFileSync(join(cwd, "sentinel.conf"), settings.join("\n"));
  const file = provide(REDIS_BUILDS.any, sandbox);
  await sandbox.launch({ file, args: ["sentinel.conf", "--sentinel"], cwd, signal: "SIGKILL", ready: /\+slave / });
  await untilSays(/master-link-status,ok/, port, "SENTINEL", "REPLICAS", "mymaster");
  // Only the proxy reads `member`.
  return { url: `redis+sentinel://${HOST}:${port}?${listed("member", [primary, replica])}`, nodes: [primary, replica] };
}
