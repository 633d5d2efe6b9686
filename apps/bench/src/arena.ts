import { execFileSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { Sandbox, startPostgres, startRedis } from "@scallion/services";
import { Redis } from "ioredis";
import postgres from "postgres";

/** Servers of the benchmark's own, whatever the environment names: it empties them, and loads them hard. */
export interface Arena extends AsyncDisposable {
  /** Empties the servers, and gives their URLs. */
  reset(): Promise<{ redis: string; postgres: string }>;
}

const CORES = availableParallelism();

/** Every process that starts after this inherits it. */
function useCores(count: number): void {
  execFileSync("taskset", ["-apc", `0-${count - 1}`, String(process.pid)]);
}

/** `pinned` puts servers and players on one core, which suits whoever waits for each round trip. */
export async function openArena(pinned: boolean): Promise<Arena> {
  if (pinned) useCores(1);
  const sandbox = await Sandbox.open();
  const [{ url }, adminUrl] = [await startRedis(sandbox), await startPostgres(sandbox)];
  const [redis, sql] = [new Redis(url), postgres(adminUrl, { onnotice: () => {} })];
  return {
    async reset() {
      await redis.flushall("SYNC");
      await sql`drop database if exists bench with (force)`;
      await sql`create database bench`;
      await sql`checkpoint`;
      return { redis: url, postgres: new URL("/bench", adminUrl).href };
    },
    async [Symbol.asyncDispose]() {
      redis.disconnect();
      await sql.end();
      await sandbox.close();
      if (pinned) useCores(CORES);
    },
  };
}
