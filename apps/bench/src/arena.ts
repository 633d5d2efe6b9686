import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { once } from "@scallion/runtime";
import { provide, Sandbox, startCluster, startPostgres, startRedis } from "@scallion/services";
import { Redis } from "ioredis";
import postgres from "postgres";
import type { Workload } from "./contestant.ts";
import { crowd } from "./crowd.ts";
import { atADistance } from "./distance.ts";

/** Where one trial is played. */
export interface Venue {
  readonly redis: string;
  readonly postgres: string;
  /** The path of the Node that players run on. */
  readonly node: string;
  /** Milliseconds of CPU that the servers have used so far, and the bytes that they hold. */
  usage(): Promise<{ cpu: number; bytes: number }>;
}

/** Servers of the benchmark's own, whatever the environment names: it empties them, and loads them hard. */
export interface Arena extends AsyncDisposable {
  /** Empties the servers, or brings the database back to its crowd. */
  reset(workload: Workload): Promise<Venue>;
}

const CORES = availableParallelism();
const NODE = { command: "node", conda: "nodejs", brew: "node", apt: "nodejs", variable: "PATH" };

/** Every process that starts after this inherits it. */
function useCores(count: number): void {
  execFileSync("taskset", ["-apc", `0-${count - 1}`, String(process.pid)]);
}

/** Milliseconds of CPU of a process and of its children that have exited. NaN where there is no /proc. */
async function cpuOf(pid: number): Promise<number> {
  const stat = await readFile(`/proc/${pid}/stat`, "utf8").catch(() => (process.platform === "linux" ? "" : "NaN"));
  const ticks = stat === "NaN" ? [stat] : stat.slice(stat.lastIndexOf(")")).split(" ").slice(12, 16);
  return ticks.reduce((sum, each) => sum + Number(each) * 10, 0);
}

/** `pinned` puts servers and players on one core, which suits whoever waits for each round trip. */
export async function openArena(pinned: boolean): Promise<Arena> {
  if (pinned) useCores(1);
  const sandbox = await Sandbox.open();
  const [{ url }, adminUrl] = [await startRedis(sandbox), await startPostgres(sandbox)];
  const benchUrl = new URL("/bench", adminUrl).href;
  const [redis, sql] = [new Redis(url), postgres(adminUrl, { onnotice: () => {} })];
  const [near, far] = [
    { redis: url, postgres: benchUrl },
    { redis: await atADistance(url), postgres: await atADistance(benchUrl) },
  ];
  const cluster = once(() => startCluster(sandbox));
  const makeCrowd = once(async () => {
    await sql`create database crowd`;
    const url = new URL("/crowd", adminUrl).href;
    await crowd(url);
    const inside = postgres(url);
    await inside`vacuum analyze`.finally(() => inside.end());
  });

  const usage: Venue["usage"] = async () => {
    const info = await redis.info();
    const field = (name: string) => Number(new RegExp(`^${name}:(.*)`, "m").exec(info)?.[1]);
    const [{ size, pids }] = await sql<[{ size: string; pids: number[] }]>`
      select pg_database_size('bench') as size,
        array(select pid from pg_stat_activity) || split_part(pg_read_file('postmaster.pid'), E'\n', 1)::integer as pids`;
    const times = await Promise.all(pids.map(cpuOf));
    return {
      cpu: times.reduce((sum, each) => sum + each, 1000 * (field("used_cpu_sys") + field("used_cpu_user"))),
      bytes: Number(size) + field("used_memory") - field("mem_not_counted_for_evict") - field("mem_clients_normal"),
    };
  };

  return {
    async reset({ crowded, distant, node: oldest = 0, ...workload }) {
      if (crowded) await makeCrowd();
      await redis.flushall("SYNC");
      await sql`drop database if exists bench with (force)`;
      await (crowded ? sql`create database bench template crowd strategy file_copy` : sql`create database bench`);
      await sql`checkpoint`;
      const isOld = Number.parseInt(process.versions.node, 10) < oldest;
      const node = isOld ? provide({ ...NODE, oldest, release: String(oldest) }, sandbox) : process.execPath;
      const venue = { ...(distant ? far : near), node, usage };
      if (!workload.cluster) return venue;
      for (const { url } of (await cluster()).nodes) {
        const member = new Redis(url);
        await member.flushall("SYNC").finally(() => member.disconnect());
      }
      return { ...venue, redis: (await cluster()).url };
    },
    async [Symbol.asyncDispose]() {
      redis.disconnect();
      await sql.end();
      await sandbox.close();
      if (pinned) useCores(CORES);
    },
  };
}
