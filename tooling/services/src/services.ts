import { randomBytes } from "node:crypto";
import { startPgBouncer, startPostgres } from "./postgres.ts";
import { REDIS_BUILDS, startRedis } from "./redis.ts";
import { Sandbox } from "./sandbox.ts";
import { startCluster, startSentinel } from "./topologies.ts";

export interface Addresses {
  readonly redis: string;
  readonly postgres: string;
  /** Start every key and schema with this. They are then removed at the end, and nothing else is touched. */
  readonly namespace: string;
}

export interface Services extends Addresses {
  stop(): Promise<void>;
}

type Starters = Readonly<Record<string, (sandbox: Sandbox) => Promise<string>>>;

const REDIS: Starters = {
  ...Object.fromEntries(
    Object.entries(REDIS_BUILDS).map(([name, build]) => [
      name,
      async (sandbox: Sandbox) => (await startRedis(sandbox, [], build)).url,
    ]),
  ),
  cluster: async (sandbox) => (await startCluster(sandbox)).url,
  sentinel: async (sandbox) => (await startSentinel(sandbox)).url,
};

const POSTGRES: Starters = {
  any: (sandbox) => startPostgres(sandbox),
  15: (sandbox) => startPostgres(sandbox, "15"),
  18: (sandbox) => startPostgres(sandbox, "18"),
  pgbouncer: async (sandbox) => startPgBouncer(sandbox, await startPostgres(sandbox)),
};

function start(starters: Starters, sandbox: Sandbox, kind = "any"): Promise<string> {
  const starter = starters[kind];
  if (!starter) throw new Error(`"${kind}" is none of these servers: ${Object.keys(starters).join(", ")}`);
  return starter(sandbox);
}

/**
 * The servers that `REDIS_URL` and `DATABASE_URL` name, and a throwaway one for each that is not set.
 * `SCALLION_REDIS` and `SCALLION_POSTGRES` say which kind.
 */
export async function startServices(env: NodeJS.ProcessEnv = process.env): Promise<Services> {
  const sandbox = await Sandbox.open();
  const namespace = `scallion_tmp_${randomBytes(5).toString("hex")}`;
  if (env.REDIS_URL) sandbox.schedule({ kind: "keys", url: env.REDIS_URL, namespace });
  if (env.DATABASE_URL) sandbox.schedule({ kind: "schemas", url: env.DATABASE_URL, namespace });
  try {
    const redis = env.REDIS_URL || (await start(REDIS, sandbox, env.SCALLION_REDIS));
    const postgres = env.DATABASE_URL || (await start(POSTGRES, sandbox, env.SCALLION_POSTGRES));
    return { redis, postgres, namespace, stop: () => sandbox.close() };
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}
