import { isIP } from "node:net";
import { Cluster, Redis } from "ioredis";

export type Client = Redis | Cluster;

const SCHEME = /^redis(s?)(?:\+(cluster|sentinel))?:\/\//;

/** Replies that a server gives while it is starting, failing over or moving a slot. */
export const PASSING = /\b(LOADING|READONLY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|BUSY|MOVED|ASK|NOREPLICAS)\b/;

/** Short, because a worker has only so long to come back before it is taken for dead. */
export const reconnectDelay = (failures: number): number => Math.min(25 * failures, 250);

export const isRedisUrl = (value: unknown): boolean =>
  typeof value === "string" && SCHEME.test(value) && URL.canParse(value);

/** ioredis follows a moving slot with an ASKING that nobody awaits, so a connection lost then would end the process. */
export function guardRedirections(client: Client): () => void {
  if (!client.isCluster) return () => {};
  const guard = (node: Redis) => {
    node.asking = () => node.call("ASKING").catch(() => {}) as Promise<"OK">;
  };
  (client as Cluster).nodes().forEach(guard);
  client.on("+node", guard);
  return () => client.off("+node", guard);
}

const hostOf = ({ hostname }: URL) => hostname.replace(/^\[|\]$/g, "");

/** A client for a server, a Cluster or a Sentinel group. It connects on first use. */
export function createClient(address: string, deadline: number): Client {
  const options = {
    lazyConnect: true,
    // Resending is the courier's job, so nothing may pile up in the driver during an outage.
    maxRetriesPerRequest: 0,
    retryStrategy: reconnectDelay,
    reconnectOnError: (error: Error) => error.message.includes("READONLY"),
    connectTimeout: deadline,
    socketTimeout: deadline,
    disconnectTimeout: 100,
  };
  const [, secure, topology] = SCHEME.exec(address) ?? [];
  const url = new URL(address);
  // Node names the server only if it is told to, and a proxy in front of many goes by that. An address is no name.
  const named = secure && !isIP(hostOf(url)) && { tls: { servername: url.hostname } };
  if (!topology) return new Redis(address, { ...options, ...named });

  const nodes = [url, ...url.searchParams.getAll("node").map((node) => new URL(`redis://${node}`))].map((node) => ({
    host: hostOf(node),
    port: Number(node.port || (topology === "cluster" ? 6379 : 26379)),
  }));
  const access = {
    username: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
    ...(secure && { tls: {} }),
  };
  if (topology === "cluster") {
    return new Cluster(nodes, {
      lazyConnect: true,
      clusterRetryStrategy: reconnectDelay,
      // By default a node's name is resolved first, and its certificate is then checked against the bare address.
      dnsLookup: (name, found) => found(null, name),
      redisOptions: { ...options, ...access },
    });
  }
  return new Redis({
    ...options,
    ...access,
    sentinels: nodes,
    name: url.searchParams.get("name") ?? "mymaster",
    db: Number(url.pathname.slice(1)),
    sentinelRetryStrategy: reconnectDelay,
    failoverDetector: true,
    ...(secure && { enableTLSForSentinelMode: true, sentinelTLS: {} }),
  });
}
