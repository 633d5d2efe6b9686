export { addDatabases, type PostgresServer, startPgBouncer, startPostgres, startPostgresServer } from "./postgres.ts";
export { type Program, provide } from "./programs.ts";
export { type FaultyLink, startProxy } from "./proxy.ts";
export { type RedisServer, startRedis } from "./redis.ts";
export { type Restartable, Sandbox } from "./sandbox.ts";
export { type Addresses, type Services, startServices } from "./services.ts";
export { moveSlot, startCluster, startSentinel, type Topology } from "./topologies.ts";
