export { startPgBouncer, startPostgres } from "./postgres.ts";
export { type FaultyLink, startProxy } from "./proxy.ts";
export { type RedisServer, startRedis } from "./redis.ts";
export { Sandbox } from "./sandbox.ts";
export { type Addresses, type Services, startServices } from "./services.ts";
export { startCluster, startSentinel, type Topology } from "./topologies.ts";
