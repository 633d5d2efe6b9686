import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import postgres from "postgres";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { startServices } from "../dist/index.js";

const dist = (file) => JSON.stringify(new URL(`../dist/${file}`, import.meta.url).href);

function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), "services-"));
  chmodSync(folder, 0o755);
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

async function listens(url) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  return once(socket, "connect").then(
    () => Boolean(socket.destroy()),
    () => false,
  );
}

test.each(["SIGINT", "SIGKILL"])("throwaway servers and their files are gone after %s", async (signal) => {
  const TMPDIR = newFolder();
  const code = `import { startServices } from ${dist("index.js")}; console.log(JSON.stringify(await startServices({})))`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", code], {
    env: { ...process.env, TMPDIR },
    detached: true,
  });
  const urls = JSON.parse((await once(child.stdout, "data"))[0]);
  const look = async () => [await listens(urls.redis), await listens(urls.postgres), readdirSync(TMPDIR).length];
  expect(await look()).toEqual([true, true, 1]);
  // To the whole group, as a terminal sends it.
  process.kill(-child.pid, signal);
  await vi.waitFor(async () => expect(await look()).toEqual([false, false, 0]), 30_000);
});

test("on given servers, only the run's own keys and schemas are removed", async () => {
  const given = inject("addresses");
  const services = await startServices({ REDIS_URL: given.redis, DATABASE_URL: given.postgres });
  const [redis, sql] = [new Redis(services.redis), postgres(services.postgres)];
  onTestFinished(() => redis.disconnect() ?? sql.end());
  const names = [`${services.namespace}_own`, `${given.namespace}_theirs`];
  for (const name of names) await Promise.all([redis.set(name, "kept"), sql`create schema ${sql.identifier(name)}`]);
  await services.stop();
  expect(await redis.mget(names)).toEqual([null, "kept"]);
  expect(await sql`select nspname from pg_namespace where nspname = any(${names}::text[])`).toEqual([
    { nspname: names[1] },
  ]);
});

test("a server that cannot be installed gives the command to run", () => {
  const program = {
    command: "absent",
    oldest: 1,
    conda: "absent",
    brew: "absent",
    apt: "absent",
    variable: "ABSENT_URL",
  };
  const code = `import { provide } from ${dist("programs.js")}; provide(${JSON.stringify(program)})`;
  const env = { PATH: newFolder(), SCALLION_CACHE: newFolder() };
  const { status, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", code], {
    env,
    encoding: "utf8",
  });
  expect([status, stderr]).toEqual([1, expect.stringMatching(/install (-y )?absent\n\nor set ABSENT_URL/)]);
});
