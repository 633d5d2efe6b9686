// A start that wakes a worker is visible before it is durable. Nobody may act on it until it is.
import { eventually, own } from "@scallion/harness";
import { startPostgres } from "@scallion/services";
import { expect, test } from "vitest";
import { sqlClient, workflow } from "./support.ts";

/** An engine on a server whose commits can be made to wait, for a standby that does not exist. */
async function withSlowCommits() {
  const url = await own(startPostgres);
  const [it, sql] = [workflow.setUp({ place: { url, namespace: "test" } }), sqlClient(url)];
  await it.engine.migrate();
  const requireStandby = async (name) => {
    await sql.unsafe(`alter system set synchronous_standby_names = '${name}'`);
    await sql`select pg_reload_conf()`;
  };
  const waiting = (text) =>
    eventually(async () => {
      const [{ pid }] = await sql`select pid from pg_stat_activity where wait_event = 'SyncRep' and query ~ ${text}`;
      return pid;
    });
  async function stall() {
    await requireStandby("absent");
    // The setting takes a moment to reach every process.
    await eventually(async () => {
      const probe = sql`select setval('test.shelf', 1), 'probe'`.execute();
      const pid = await Promise.race([waiting("probe"), probe.then(() => Promise.reject(new Error("Not yet")))]);
      await sql`select pg_cancel_backend(${pid})`;
    });
  }
  return { it, sql, url, waiting, stall, resume: () => requireStandby("") };
}

test("a start that rang is answered only once it is durable: to its sender, to a resend and to a duplicate", async () => {
  const { it, sql, waiting, stall, resume } = await withSlowCommits();
  await stall();
  const start = it.send("first", { id: "one" });
  const sender = await waiting("start_runs");
  expect(await it.open()).toBe(1);

  await sql`select pg_terminate_backend(${sender}, 5000)`;
  expect(await waiting("start_runs")).not.toBe(sender);
  const repeat = sql.begin((tx) => it.send("second", { id: "one", tx }));
  await waiting("^commit");

  await resume();
  expect([(await start).duplicate, (await repeat).duplicate]).toEqual([false, true]);
});

test("a role that may only draw from sequences is not refused after its start has committed", async () => {
  const { sql, url } = await withSlowCommits();
  await sql.unsafe(`
    create role sender login password 'sender';
    grant usage on schema test to sender;
    grant select, insert, update on all tables in schema test to sender;
    grant usage on all sequences in schema test to sender`);
  const asSender = Object.assign(new URL(url), { username: "sender", password: "sender" }).href;
  const it = workflow.setUp({ place: { url: asSender, namespace: "test" } });
  expect((await it.send()).duplicate).toBe(false);
});

test("a worker that such a start has woken begins it only once it is durable", async () => {
  const { it, waiting, stall, resume } = await withSlowCommits();
  const begun = [];
  it.handle((input) => void begun.push(input));
  await it.engine.work();
  await it.resultOf(await it.send("before"));
  await stall();
  const start = it.send("stalled");
  await waiting("exchange");
  expect(begun).toEqual(["before"]);

  await resume();
  await it.resultOf(await start);
  expect(begun).toEqual(["before", "stalled"]);
});
