import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import getPort from "get-port";
import { type Program, provide } from "./programs.ts";
import type { Sandbox } from "./sandbox.ts";

const REDIS: Program = {
  command: "redis-server",
  oldest: 7,
  conda: "redis-server",
  brew: "redis",
  apt: "redis-server",
  variable: "REDIS_URL",
};

/** The builds that the server matrix runs on. */
export const REDIS_BUILDS = {
  any: REDIS,
  "7.0": { ...REDIS, release: "7.0" },
  current: { ...REDIS, oldest: 8 },
  valkey: {
    ...REDIS,
    command: "valkey-server",
    oldest: 8,
    conda: "valkey-server",
    brew: "valkey",
    apt: "valkey-server",
  },
} satisfies Record<string, Program>;

export interface RedisServer {
  readonly url: string;
  readonly port: number;
  /** Kills it, and keeps its data. */
  kill(): Promise<void>;
  /** Starts it again on the same port and data. */
  restart(): Promise<void>;
}

/** A Redis of one's own, set as Scallion asks: persistent, and never evicting. */
export async function startRedis(
  sandbox: Sandbox,
  settings: readonly string[] = [],
  build: Program = REDIS,
): Promise<RedisServer> {
  const file = provide(build, sandbox);
  const cwd = sandbox.folder("redis");
  const port = await getPort({ host: "127.0.0.1" });
  const durable = ["--appendonly", "yes", "--auto-aof-rewrite-percentage", "0", "--save", ""];
  const args = ["--bind", "127.0.0.1", "--port", String(port), ...durable, ...settings];
  let child: ChildProcess;
  const restart = async () => {
    child = await sandbox.launch({ file, args, cwd, signal: "SIGKILL", ready: /Ready to accept connections/ });
  };
  const kill = async () => {
    child.kill("SIGKILL");
    await once(child, "exit");
  };
  await restart();
  return { url: `redis://127.0.0.1:${port}`, port, kill, restart };
}
