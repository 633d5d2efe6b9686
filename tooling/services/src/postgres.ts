import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import getPort from "get-port";
import { type Program, provide } from "./programs.ts";
import type { Sandbox } from "./sandbox.ts";

const NOBODY = { uid: 65534, gid: 65534 };

const POSTGRES: Program = {
  command: "postgres",
  oldest: 14,
  conda: "postgresql",
  brew: "postgresql@17",
  apt: "postgresql",
  variable: "DATABASE_URL",
  // Postgres refuses to run as root.
  account: process.getuid?.() === 0 ? NOBODY : undefined,
};

/** A Postgres of one's own, with commits as durable as in production. Gives its URL. */
export async function startPostgres(sandbox: Sandbox): Promise<string> {
  const file = provide(POSTGRES, sandbox);
  const { account } = POSTGRES;
  const cwd = sandbox.folder("postgres", account);
  // A superuser can run programs, so other users of this machine must not get in.
  const password = randomUUID();
  writeFileSync(join(cwd, "password"), password);
  await sandbox.launch({
    file: join(dirname(file), "initdb"),
    args: ["-D", "data", "-U", "postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"],
    cwd,
    account,
    signal: "SIGKILL",
    ready: /Success/,
  });
  const port = await getPort({ host: "127.0.0.1" });
  const settings = ["listen_addresses=127.0.0.1", `port=${port}`, "unix_socket_directories=", "max_connections=300"];
  const args = ["-D", "data", ...settings.flatMap((setting) => ["-c", setting])];
  await sandbox.launch({ file, args, cwd, account, signal: "SIGQUIT", ready: /ready to accept connections/ });
  return `postgres://postgres:${password}@127.0.0.1:${port}/postgres`;
}
