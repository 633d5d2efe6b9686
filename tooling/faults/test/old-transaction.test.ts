import { aborted, counts, eventually, gated, latch, own, range, uniqueName } from "@scallion/harness";
import { CRASH_RULE, LIVENESS } from "@scallion/runtime";
import { startPostgres } from "@scallion/services";
import { expect, onTestFinished, test } from "vitest";
import { fill } from "../dist/scale/crowded.js";
import { sqlClient, workflow } from "./support.ts";

/** An engine for which each sweep seems as slow as it is behind an old transaction. */
async function withSlowSweeps(handler, options) {
  const [it, sql] = [workflow.setUp(), sqlClient()];
  it.handle(handler, options);
  await it.engine.drain();
  const name = `${it.place.namespace}.find_floors`;
  const [{ source }] = await sql`select pg_get_functiondef(${name}::text::regproc) as source`;
  expect(source).toContain("if sweeps then floor");
  await sql.unsafe(source.replace("if sweeps then floor", "if sweeps then perform pg_sleep(0.07); floor"));
  return { it, sql };
}

async function migratedAt(url) {
  const it = workflow.setUp(url && { place: { url, namespace: uniqueName() } });
  await it.engine.migrate();
  return { it, sql: sqlClient(url) };
}

/** An engine whose schema has the dead rows of twice so many runs with keys, which an old transaction keeps. */
async function withDeadRows(crowd, url) {
  const { it, sql } = await migratedAt(url);
  const old = await sql.reserve();
  onTestFinished(() => old.release());
  await old.unsafe("begin isolation level repeatable read; select txid_current()");
  await fill(sql, it.place.namespace, crowd, true);
  return { it, sql };
}

test.each([{}, { key: "a" }])("a run with %o that is due below the floor waits only for a sweep", async (options) => {
  const { it, sql } = await withSlowSweeps(() => {});
  await it.engine.work();
  await it.resultOf(await it.send("new", options));
  await it.send("old", { ...options, delay: "1h" });
  await sql`update ${sql.identifier(it.place.namespace, "open_runs")} set due_at = now() - interval '1 day'`;
  await it.untilStored(2);
  expect(it.outcomes()).toEqual(["completed", "completed"]);
});

test("a run that is committed below the floor is not overtaken on its ordered key", async () => {
  const started = [];
  const { it, sql } = await withSlowSweeps((input) => void started.push(input), { ordered: true });
  await it.engine.work();
  await sql.begin(async (tx) => {
    await it.send("first", { key: "a", tx });
    await tx`select pg_sleep(0.3)`;
    await it.resultOf(await it.send("other", { key: "b" }));
  });
  await it.resultOf(await it.send("second", { key: "a" }));
  expect(started).toEqual(["other", "first", "second"]);
});

test("between sweeps, a key's limit counts a claim that is older than many others", async () => {
  const { handler, untilRunning, end } = gated();
  const { it } = await withSlowSweeps((input, ctx) => input && handler(input, ctx), { perKey: 1 });
  await it.engine.work();
  await it.sendMany([1, 2], { key: "a" });
  await untilRunning([1]);
  for (const n of range(10)) await it.resultOf(await it.send(0, { key: `other ${n}` }));
  await untilRunning([1]);
  end(1);
  await untilRunning([2]);
  end(2);
});

test("a beat that does not survey keeps a worker's claims, and tells it of a cancel", async () => {
  const [{ it }, running, cancelled] = [await withDeadRows(5000), latch(), latch()];
  it.handle((_input, ctx) => running.open() || aborted(ctx.signal).finally(cancelled.open));
  const run = await it.send();
  await it.engine.work();
  await running;
  const lastSeen = async () => (await it.engine.workers())[0].seenAt.getTime();
  const before = await lastSeen();
  await eventually(async () => expect(await lastSeen()).toBeGreaterThan(before));
  await run.cancel();
  await cancelled;
  await it.untilStored(1);
  expect(it.outcomes()).toEqual(["cancelled"]);
});

/**
 * Makes a worker's calls by hand, on one connection, to count the buffers that they read. It needs a server of its
 * own, since each migration by another test would have the catalog read again.
 */
async function byHand({ it, sql }, rule) {
  const [connection, worker] = [await sql.reserve(), { worker: "worker", queue: "default" }];
  const fn = (name) => sql.identifier(it.place.namespace, name);
  const query = (name, args) => connection`select * from ${fn(name)}(${args}::jsonb)`;
  const asked = { rules: { work: rule }, limits: {}, settlements: [], want: 5, free: 5, takesSuspect: true };
  return {
    beat: { ...worker, names: [], triggers: [], host: "", pid: 1, rules: LIVENESS, crash: CRASH_RULE },
    claim: (line, turns = {}) => ({ ...worker, ...asked, call: { line, number: 1 }, turns }),
    start: (key, count = 1) =>
      connection`select ${fn("start_workflow")}('work', key => ${key}) from generate_series(1, ${count}::int)`,
    call: async (name, args) => (await query(name, args))[0][name],
    async buffers(name, args) {
      const [[[{ Plan }]]] = await connection`explain (analyze, buffers, format json) ${query(name, args)}`.values();
      return Plan["Shared Hit Blocks"] + Plan["Shared Read Blocks"];
    },
  };
}

test("dead rows do not add to the buffers that a claim by key or a beat reads", async () => {
  const url = await own(startPostgres);
  const costsAmong = async (crowd) => {
    const scene = await withDeadRows(crowd, url);
    const { beat, claim, start, call, buffers } = await byHand(scene, { perKey: 1 });
    const { survey } = await call("beat", beat);
    await call("beat", { ...beat, known: [] });
    await start("a");
    const { turns } = await call("exchange", claim("first"));
    await start("b");
    const costs = {
      claim: await buffers("exchange", claim("second", { ...turns, sweepAt: turns.sweepAt && "2999-01-01" })),
      beat: await buffers("beat", { ...beat, known: [] }),
    };
    expect(await counts(scene.it.engine)).toMatchObject({ running: 2 });
    return { ...costs, rest: survey.rest };
  };
  const [few, many] = [await costsAmong(1500), await costsAmong(6000)];
  expect(many.claim).toBeLessThan(few.claim * 1.5);
  expect(many.beat).toBeLessThan(few.beat * 1.5);
  expect([few.rest, many.rest]).toEqual([0, 2]);
});

test("nor does a backlog that grew after their plans were made", async () => {
  const url = await own(startPostgres);
  const costsBehind = async (backlog) => {
    const { beat, claim, start, call, buffers } = await byHand(await migratedAt(url), { perKey: 1, ordered: true });
    await call("beat", beat);
    await start("a");
    await call("exchange", claim("first"));
    for (const key of ["b", null]) await start(key, backlog);
    return { claim: await buffers("exchange", claim("second")), beat: await buffers("beat", beat) };
  };
  const [short, long] = [await costsBehind(200), await costsBehind(3000)];
  expect(long.claim - short.claim).toBeLessThan(55);
  expect(long.beat - short.beat).toBeLessThan(50);
});
