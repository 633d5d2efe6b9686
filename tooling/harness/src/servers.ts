// The servers that all tests share, and those that one test has to itself.
import { randomBytes } from "node:crypto";
import { type Client, createClient } from "@scallion/redis";
import { type Addresses, type FaultyLink, type RedisServer, Sandbox, startProxy, startRedis } from "@scallion/services";
import { inject, onTestFinished } from "vitest";
import { embeddedName, embeddedStore, needsServer } from "./embedded.ts";
import type {} from "./global-setup.ts";

const databases = inject("databases");
export const addresses: Addresses = {
  ...inject("addresses"),
  postgres: databases[process.pid % databases.length] as string,
};

/** Behind a transaction pooler a crash takes 60 s to notice. `pooler.matrix.ts` tests that, in place of the quick way. */
export const pooled = process.env.SCALLION_POSTGRES === "pgbouncer";

/** A key prefix or schema name that no other test has, and that is removed after the run. */
export function uniqueName(): string {
  return embeddedName() ?? `${addresses.namespace}_${randomBytes(5).toString("hex")}`;
}

/** The option that puts an engine on the test's store. Tests that name a server in `options` are for servers alone. */
export function onStore(server: "redis" | "postgres", options: object = {}): object {
  if (server in options) needsServer();
  const store = embeddedStore();
  return { ...(store ? { store } : { [server]: addresses[server] }), ...options };
}

/** Servers for this test alone, to kill or to fill. */
export async function own<Servers>(start: (sandbox: Sandbox) => Promise<Servers>): Promise<Servers> {
  needsServer();
  const sandbox = await Sandbox.open();
  onTestFinished(() => sandbox.close());
  return start(sandbox);
}

export const ownRedis = (...settings: string[]): Promise<RedisServer> =>
  own((sandbox) => startRedis(sandbox, settings));

/** A plain client, for looking behind the API. */
export function redisClient(url = addresses.redis): Client {
  needsServer();
  const client = createClient(url, 30_000).on("error", () => {});
  onTestFinished(() => client.disconnect());
  return client;
}

/** The keys that start with `prefix`, without it, from every node. An embedded store leaves none there. */
export async function keysUnder(prefix: string, url = addresses.redis): Promise<string[]> {
  if (embeddedStore()) return [];
  const client = redisClient(url);
  await client.ping();
  const nodes = "nodes" in client ? client.nodes("master") : [client];
  const keys = await Promise.all(nodes.map((node) => node.keys(`${prefix}*`)));
  return keys
    .flat()
    .map((key) => key.slice(prefix.length))
    .sort();
}

export async function faultyLink(url: string): Promise<FaultyLink> {
  needsServer();
  const link = await startProxy(url);
  onTestFinished(() => link.close());
  return link;
}
