import { fork } from "node:child_process";
import { once } from "node:events";
import { addresses, eventually, pooled, recordingLogger } from "@scallion/harness";
import { createQueue } from "@scallion/queue";
import { createApp } from "@scallion/sdk";
import { startProxy } from "@scallion/services";
import postgres from "postgres";
import { test } from "vitest";
import { Audit, Checkout, Mail, Orders, Shipped, serve } from "./crossing-app.js";
import { bodiesIn, newPlace } from "./support.ts";

/** Each write of a crossing, in order: its server, and what its request looks like. */
const WRITES = [
  ["an outbox job is delivered", "redis", /"token":.*"posted"/s],
  ["an outbox message is delivered", "redis", /"tokenTtl":.*"audited"/s],
  ["the outbox is cleared", "postgres", /"done":\[\d/],
  ["a message starts its run", "postgres", /"runs":\[\{/],
  ["that message is acknowledged", "redis", /\{orders\}.*"settlements":\[\{/s],
  ["a call is stored", "postgres", /"call":\{"id"/],
  ["its job is delivered", "redis", /"holder":.*"called"/s],
  ["its result is stored", "postgres", /"answers":\[\{/],
  ["its result is released", "redis", /"unheeded"/],
  ["a job is enqueued", "redis", /"token":.*"enqueued"/s],
  ["that step is stored", "postgres", /"name":\["enqueue"/],
  ["a message is published", "redis", /\{shipped\}.*"tokenTtl"/s],
  ["that step is stored too", "postgres", /"name":\["publish"/],
  ["a message signals its run", "postgres", /"events":\[\{/],
  ["that one is acknowledged", "redis", /\{shipped\}.*"settlements":\[\{/s],
];
// A kill after one write is a kill before the next. What comes before these is a lease, which has no look of its own.
const KILLS = [
  ...WRITES.map((write) => ["after", ...write]),
  ...WRITES.filter(([what]) => /delivered|result is stored/.test(what)).map((write) => ["before", ...write]),
];

// Behind a pooler, a kill takes 60 s to notice.
test.skipIf(pooled).concurrent.for(KILLS)(
  "a kill %s %s: everything crosses once",
  async ([when, _what, server, request], { expect, onTestFinished }) => {
    const place = { ...newPlace(), queue: { retention: "1s" } };
    const logger = recordingLogger();
    const app = createApp({ ...place, logger });
    // Its records are gone before anyone recovers, so an id alone could not stop a repeat.
    const queue = createQueue({ redis: place.redis, prefix: place.prefix, ...place.queue, logger });
    const [sql, link] = [postgres(place.postgres, { max: 1 }), await startProxy(addresses[server])];
    onTestFinished(() => Promise.all([app.close({ timeout: 0 }), queue.close(), sql.end(), link.close()]));
    const mails = [];
    await queue.handle(Mail, (mail) => mails.push(mail) && `${mail}!`).work();

    // This one cannot reach Redis, so its sends stay in the outbox.
    const producer = createApp({ ...place, redis: (await deadEnd(onTestFinished)).url, logger });
    await producer.workflows.migrate();
    await sql.begin((tx) =>
      Promise.all([producer.enqueue(Mail, "posted", { tx }), producer.publish(Audit, "audited", { tx })]),
    );
    await producer.close();
    await app.publish(Orders, "order");

    const worker = fork(
      new URL("crossing-app.js", import.meta.url),
      [JSON.stringify({ ...place, [server]: link.url })],
      { stdio: ["ignore", "ignore", "ignore", "ipc"] },
    );
    onTestFinished(() => void worker.kill("SIGKILL"));
    const killOnSight = (text) => {
      if (!request.test(text)) return false;
      worker.kill("SIGKILL");
      if (when === "before") link.cut();
      return true;
    };
    void link.dropReplyTo({ test: killOnSight });
    expect(await once(worker, "exit")).toEqual([null, "SIGKILL"]);

    await serve(app).work();
    const settled = async () => {
      const groups = (await app.broker.stats()).filter(({ group }) => group);
      expect(groups.map(({ length, lag, pending, dead }) => [length, lag + pending + dead])).toEqual([
        [1, 0],
        [1, 0],
      ]);
      const [{ left }] = await sql`select count(*)::int as left from ${sql.identifier(place.schema, "outbox")}`;
      expect([left, mails.length >= 3]).toEqual([0, true]);
    };
    await eventually(settled);
    const runs = (await app.workflows.list()).items;
    expect(runs).toHaveLength(1);
    const run = app.workflows.run(runs[0].id, Checkout);
    await run.signal("shipped", "by hand");
    expect(await run.result()).toEqual(["called!", "by hand"]);
    await queue.drain();
    expect(mails.sort()).toEqual(["called", "enqueued", "posted"]);
    expect([await bodiesIn(app, Audit), await bodiesIn(app, Shipped)]).toEqual([["audited"], [run.id]]);
  },
);

async function deadEnd(onTestFinished) {
  const link = await startProxy(addresses.redis);
  onTestFinished(() => link.close());
  link.cut();
  return link;
}
