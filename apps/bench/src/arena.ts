import { execFileSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { Sandbox, startPostgres, startRedis } from "@scallion/services";
import { Redis } from "ioredis";
import postgres from "postgres";
import { crowd } from "./crowd.ts";

/** Servers of the benchmark's own, whatever the environment names: it empties them, and loads them hard. */
export interface Arena extends AsyncDisposable {
  /** Empties the servers, or brings the database back to its crowd, and gives their URLs. */
  reset(crowded?: boolean): Promise<{ redis: string; postgres: string }>;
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
  const makeCrowd = async () => {
    await sql`create database crowd`;
    const url = new URL("/crowd", adminUrl).href;
    await crowd(url);
    const inside = postgres(url);
    await inside`vacuum analyze`.finally(() => inside.end());
  };
  let crowding: Promise<void> | undefined;
  return {
    async reset(crowded) {
      if (crowded) crowding ??= makeCrowd();
      await crowding;
      await redis.flushall("SYNC");
      await sql`drop database if exists bench with (force)`;
      await (crowded ? sql`create database bench template crowd strategy file_copy` : sql`create database bench`);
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
