import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import getPort from "get-port";
import { type Program, provide } from "./programs.ts";
import type { Restartable, Sandbox } from "./sandbox.ts";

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

const PGBOUNCER: Program = {
  command: "pgbouncer",
  oldest: 1,
  brew: "pgbouncer",
  apt: "pgbouncer",
  variable: "DATABASE_URL",
  account: POSTGRES.account,
};

export interface PostgresServer extends Restartable {
  readonly url: string;
}

/** Gives the URL of a server from `startPostgresServer`. */
export async function startPostgres(sandbox: Sandbox, release?: string): Promise<string> {
  return (await startPostgresServer(sandbox, release)).url;
}

/** A Postgres of one's own, with commits as durable as in production. */
export async function startPostgresServer(sandbox: Sandbox, release?: string): Promise<PostgresServer> {
  const file = provide({ ...POSTGRES, ...(release && { release }) }, sandbox);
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
  const server = await sandbox.serve({
    file,
    args,
    cwd,
    account,
    signal: "SIGQUIT",
    ready: /ready to accept connections/,
  });
  return { ...server, url: `postgres://postgres:${password}@127.0.0.1:${port}/postgres` };
}

/** Adds so many empty databases to a server from `startPostgres`, and gives their URLs. */
export async function addDatabases(serverUrl: string, count: number): Promise<string[]> {
  const { default: postgres } = await import("postgres");
  const sql = postgres(serverUrl);
  const names = Array.from({ length: count }, (_, place) => `test_${place}`);
  try {
    for (const name of names) await sql`create database ${sql.identifier(name)}`;
  } finally {
    await sql.end();
  }
  return names.map((name) => Object.assign(new URL(serverUrl), { pathname: name }).href);
}

/** A PgBouncer in transaction mode, in front of a server from `startPostgres`. Gives its URL. */
export async function startPgBouncer(sandbox: Sandbox, serverUrl: string): Promise<string> {
  const file = provide(PGBOUNCER, sandbox);
  const { account } = PGBOUNCER;
  const cwd = sandbox.folder("pgbouncer", account);
  const url = new URL(serverUrl);
  const port = await getPort({ host: "127.0.0.1" });
  const settings = [
    "[databases]",
    `* = host=127.0.0.1 port=${url.port}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = scram-sha-256",
    "auth_file = users",
    "pool_mode = transaction",
    "default_pool_size = 40",
    "max_client_conn = 500",
  ];
  writeFileSync(join(cwd, "users"), `"${url.username}" "${url.password}"\n`);
  writeFileSync(join(cwd, "pgbouncer.ini"), settings.join("\n"));
  await sandbox.launch({ file, args: ["pgbouncer.ini"], cwd, account, signal: "SIGKILL", ready: /process up/ });
  url.port = String(port);
  // Before 1.21 it loses track of prepared statements and of pipelined queries.
  url.search = "prepare=false&max_pipeline=1";
  return url.href;
}
