import { eventually, pooled, range } from "@scallion/harness";
import { expect, test } from "vitest";
import { channelOf } from "../dist/postgres/notifier.js";
import { connect, Flow, Paid, setUp } from "./support.ts";

/** `heard()` gives how many wake-ups have been sent since it was last called. */
async function setUpListening(topic = "work") {
  const sql = connect();
  const { workflows, schema } = setUp();
  workflows.handle(Flow, () => {});
  const [channel, payloads] = [channelOf(schema, topic), []];
  await workflows.drain();
  await sql.listen(channel, (payload) => payloads.push(payload));
  async function heard() {
    await sql.notify(channel, "end");
    await eventually(() => expect(payloads).toContain("end"));
    return payloads.splice(0).filter((payload) => payload === "").length;
  }
  return { sql, workflows, schema, heard };
}

test.skipIf(pooled)("only the first start after a claim notifies, however it is made", async () => {
  const { sql, workflows, schema, heard } = await setUpListening();
  const ways = [
    () => workflows.start(Flow, 1),
    () => sql.begin((tx) => workflows.startMany(Flow, [1, 2], { tx })),
    () => sql`select ${sql.identifier(schema, "start_workflow")}('flow')`,
  ];
  for (const first of ways) {
    await first();
    expect(await heard()).toBe(1);
    for (const next of ways) await next();
    expect(await heard()).toBe(0);
    await workflows.drain();
  }
  expect(await sql`select from ${sql.identifier(schema, "knocks")}`).toHaveLength(0);
});

test.skipIf(pooled)("a transaction that is open or rolled back silences no other start", async () => {
  const { sql, workflows, heard } = await setUpListening();
  const rolledBack = sql.begin(async (tx) => {
    await workflows.start(Flow, 1, { tx });
    throw new Error("no");
  });
  await expect(rolledBack).rejects.toThrow("no");
  await sql.begin(async (tx) => {
    await workflows.start(Flow, 2, { tx });
    expect(await heard()).toBe(0);
    await workflows.start(Flow, 3);
    expect(await heard()).toBe(1);
  });
});

test.skipIf(pooled)("so it is with the events of transactions", async () => {
  const { sql, workflows, heard } = await setUpListening("dispatch");
  for (const _ of range(2)) {
    for (const n of range(3)) await sql.begin((tx) => workflows.emit(Paid, { n }, { tx }));
    expect(await heard()).toBe(1);
    await workflows.drain();
  }
});

test.skipIf(pooled)("and with the outbox", async () => {
  const { sql, schema, heard } = await setUpListening("outbox");
  const call = (name, args) => sql`select from ${sql.identifier(schema, name)}(${sql.json(args)})`;
  for (const _ of range(2)) {
    for (const _ of range(3)) await call("post_parcels", { parcels: [] });
    expect(await heard()).toBe(1);
    await call("exchange_errands", {});
  }
});

test("a claim is told to look again while a start that did not notify is committing", async () => {
  const sql = connect();
  const { workflows, schema } = setUp();
  await workflows.start(Flow, 1);
  const args = { worker: "w", queue: "default", rules: { other: {} }, limits: {}, turns: {}, settlements: [], want: 1 };
  const dueIn = () =>
    sql.begin(async (tx) => {
      await tx`select set_config('search_path', ${schema}, true)`;
      const [{ reply }] = await tx`select reply from claim(${tx.json(args)}, '{other}')`;
      return reply.dueIn;
    });
  await sql.begin(async (tx) => {
    await workflows.start(Flow, 2, { tx });
    // This does what its commit will begin with.
    await tx`set constraints all immediate`;
    expect(await dueIn()).toBe(2);
  });
  expect(await dueIn()).toBeUndefined();
});
