import { setTimeout as sleep } from "node:timers/promises";
import { aborted, eventually, latch, own, range } from "@scallion/harness";
import { startPostgresServer } from "@scallion/services";
import { expect, test } from "vitest";
import { sqlClient, workflow } from "./support.ts";

test("a crash of the server loses no run, and a step that was in flight is stored", async () => {
  const server = await own(startPostgresServer);
  const it = workflow.setUp({ place: { url: server.url, namespace: "test" } });
  const [started, finish, charged] = [latch(), latch(), []];
  it.handle((n, ctx) => ctx.step("charge", () => charged.push(n) && (started.open() || finish.then(() => n))));
  const runs = await it.sendMany(range(20));
  await it.engine.work();
  await started;
  await server.kill();
  finish.open();
  expect((await it.engine.health()).ok).toBe(false);
  await server.restart();
  expect(await Promise.all(runs.map(it.resultOf))).toEqual(range(20));
  expect(new Set(charged).size).toBe(20);
});

test("a server that ends idle sessions leaves a worker's sign of life alone", async () => {
  const place = workflow.newPlace();
  const url = new URL(place.url);
  url.searchParams.set("idle_session_timeout", "1000");
  const [it, sql] = [workflow.setUp({ place: { ...place, url: url.href } }), sqlClient()];
  it.handle(() => {});
  await eventually(() => it.engine.work());
  const holders = () => sql`
    select locks.pid from ${sql.identifier(place.namespace, "workers")}, pg_locks locks
    where locktype = 'advisory' and (classid::bigint << 32 | objid::bigint) = hashtextextended(id, 0)`;
  const before = await eventually(async () => (await holders())[0].pid);
  await sleep(2000);
  expect([...(await holders())]).toEqual([{ pid: before }]);
});

test("a worker that is killed while its dedicated connection is away is missed within seconds", async () => {
  const server = await own(startPostgresServer);
  const [place, sql] = [{ url: server.url, namespace: "test" }, sqlClient(server.url)];
  const [it, victim] = [workflow.setUp({ place }), workflow.spawnWorker(place)];
  await it.send("hang");
  await victim.until("started");
  await sql`alter function pg_advisory_lock_shared(bigint) rename to out_of_reach`;
  await sql`select pg_terminate_backend(pid, 5000) from pg_locks where locktype = 'advisory' and mode = 'ShareLock'`;
  const lastBeat = async () => Number((await sql`select beat_at from test.workers`)[0].beat_at);
  const before = await lastBeat();
  await eventually(async () => expect(await lastBeat()).toBeGreaterThan(before));
  victim.child.kill("SIGKILL");
  it.handle(() => {});
  await it.engine.work();
  await it.untilStored(1);
});

test("connections that have turned read-only, as to an old primary, are replaced", async () => {
  const [it, sql] = [workflow.setUp(), sqlClient()];
  await it.send();
  await sql.unsafe(`create or replace function ${it.place.namespace}.read_pauses(args jsonb) returns setof json
    language sql as $$ select to_json(set_config('default_transaction_read_only', 'on', false)) $$`);
  await Promise.all(range(30).map(() => it.engine.paused()));
  await it.send();
  expect(await it.open()).toBe(2);
});

test("a run that was resumed and is then handed back goes ahead of the backlog, as a new one would", async () => {
  const [it, resumed, passes] = [workflow.setUp(), latch(), []];
  it.handle(async (input, ctx) => {
    passes.push(input);
    if (input !== "old") return;
    await ctx.waitForSignal("wait", "go");
    if (passes.filter((each) => each === "old").length === 2) await (resumed.open() || aborted(ctx.signal));
  });
  const run = await it.run("old");
  await it.sendMany(range(200));
  await run.signal("go");
  const oneByOne = { concurrency: 1, prefetch: 0 };
  const worker = await it.engine.work(oneByOne);
  await resumed;
  await worker.stop({ timeout: 0 });
  const before = passes.length;
  await it.engine.drain(oneByOne);
  expect(passes[before]).toBe("old");
});
