import { randomBytes } from "node:crypto";
import { startPostgres } from "./postgres.ts";
import { startRedis } from "./redis.ts";
import { Sandbox } from "./sandbox.ts";

export interface Addresses {
  readonly redis: string;
  readonly postgres: string;
  /** Start every key and schema with this. They are then removed at the end, and nothing else is touched. */
  readonly namespace: string;
}

export interface Services extends Addresses {
  stop(): Promise<void>;
}

/** The servers that `REDIS_URL` and `DATABASE_URL` name, and a throwaway one for each that is not set. */
export async function startServices(env: NodeJS.ProcessEnv = process.env): Promise<Services> {
  const sandbox = await Sandbox.open();
  const namespace = `scallion_tmp_${randomBytes(5).toString("hex")}`;
  if (env.REDIS_URL) sandbox.schedule({ kind: "keys", url: env.REDIS_URL, namespace });
  if (env.DATABASE_URL) sandbox.schedule({ kind: "schemas", url: env.DATABASE_URL, namespace });
  try {
    const redis = env.REDIS_URL || (await startRedis(sandbox)).url;
    const postgres = env.DATABASE_URL || (await startPostgres(sandbox));
    return { redis, postgres, namespace, stop: () => sandbox.close() };
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}
