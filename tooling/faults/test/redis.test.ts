// What Redis servers really do, when they restart, fail over, fill up or are told things by an operator.
import { once } from "node:events";
import { createServer } from "node:tls";
import { promisify } from "node:util";
import { aborted, eventually, faultyLink, latch, own, ownRedis, range, redisClient } from "@scallion/harness";
import { ReleasedError, SendUncertainError, StoreError } from "@scallion/kernel";
import { moveSlot, startCluster, startSentinel } from "@scallion/services";
import { describe, expect, onTestFinished, test } from "vitest";
import { on, queue, streams } from "./support.ts";

const at = ({ url }) => ({ url, namespace: "test" });

on([queue, streams], ({ setUp, spawnWorker }) => {
  async function setUpWorker(server, options) {
    const it = setUp({ place: at(server), ...options });
    it.handle(() => {});
    await it.engine.work();
    await it.send();
    await it.untilStored(1);
    return it;
  }

  const warned = (it, cause) =>
    eventually(() => expect(it.lines.map(({ fields }) => fields.err?.message).join()).toMatch(cause));

  async function expectToCarryOn(it) {
    await it.send();
    await it.untilStored(2);
    await eventually(async () => expect([(await it.engine.health()).ok, await it.open()]).toEqual([true, 0]));
  }

  test("a worker carries on after the scripts are flushed and its clients are killed", async () => {
    const server = await ownRedis();
    const [it, admin] = [await setUpWorker(server), redisClient(server.url)];
    await admin.script("FLUSH");
    await it.send();
    await admin.client("KILL", "USER", "default", "SKIPME", "yes");
    await expectToCarryOn(it);
  });

  test("a worker reports READONLY, and carries on once the server is a primary again", async () => {
    const server = await ownRedis();
    const [it, admin] = [await setUpWorker(server), redisClient(server.url)];
    const primary = await faultyLink(server.url);
    primary.cut();
    await admin.replicaof("127.0.0.1", new URL(primary.url).port);
    await warned(it, /READONLY/);
    await admin.replicaof("NO", "ONE");
    await expectToCarryOn(it);
  });

  test("a worker reports LOADING, and carries on once the data is there", async () => {
    const slowly = ["--key-load-delay", "10000", "--loading-process-events-interval-bytes", "1024"];
    const server = await ownRedis("--enable-debug-command", "local", "--rdbcompression", "no", ...slowly);
    const [it, admin] = [await setUpWorker(server), redisClient(server.url)];
    await admin.debug("POPULATE", 200, "filler", 1024);
    await Promise.all([admin.debug("RELOAD"), warned(it, /LOADING/)]);
    await expectToCarryOn(it);
  });

  test("after an empty restart, a worker sets itself up again", async () => {
    const server = await ownRedis("--appendonly", "no");
    const it = await setUpWorker(server);
    await server.kill();
    await server.restart();
    await expectToCarryOn(it);
  });

  test("on a full server a send is refused, and a new worker can still drain", async () => {
    const server = await ownRedis();
    const [sender, worker] = [setUp({ place: at(server) }), setUp({ place: at(server) })];
    await sender.sendMany(range(100));
    await redisClient(server.url).config("SET", "maxmemory", "1");
    await expect(sender.sendMany(range(10))).rejects.toThrow(StoreError);
    worker.handle(() => {});
    await worker.engine.drain();
    expect([worker.stored.length, await worker.open()]).toEqual([100, 0]);
  });

  test("a bulk send that fills the server half way does not say that nothing was stored", async () => {
    const server = await ownRedis("--maxmemory", "8mb");
    const it = setUp({ place: at(server) });
    const error = await it.sendMany(Array(40_000).fill("x".repeat(500))).catch((thrown) => thrown);
    expect(await it.open()).toBeGreaterThan(0);
    expect(error).toBeInstanceOf(SendUncertainError);
  });

  test("a worker that is killed while its dedicated connection is away is missed within seconds", async () => {
    const server = await ownRedis();
    const [it, admin, victim] = [setUp({ place: at(server) }), redisClient(server.url), spawnWorker(at(server))];
    await it.send("hang");
    await victim.until("started");
    const [workers] = await admin.keys("*:workers");
    await admin.acl("SETUSER", "default", "-ssubscribe");
    await admin.client("KILL", "TYPE", "pubsub");
    const lastBeat = async () => JSON.parse((await admin.hvals(workers))[0]).beat;
    const before = await lastBeat();
    await eventually(async () => expect(await lastBeat()).toBeGreaterThan(before));
    victim.child.kill("SIGKILL");
    it.handle(() => {});
    await it.engine.work();
    await it.untilStored(1);
  });

  test("a worker that loses only the Cluster node that has its work aborts that work", async () => {
    const { url, nodes } = await own(startCluster);
    const [it, started, reason] = [setUp({ place: at({ url }) }), latch(), latch()];
    it.handle((_input, ctx) => started.open() || aborted(ctx.signal).then(reason.open));
    await it.send();
    await it.engine.work();
    await started;
    for (const node of nodes) {
      if ((await redisClient(node.url).pubsub("SHARDCHANNELS", "*:worker:*")).length > 0) await node.kill();
    }
    expect(await reason).toBeInstanceOf(ReleasedError);
  });
});

describe("streams", () => {
  test("work goes on after Sentinel has failed over", async () => {
    const { url, nodes } = await own(startSentinel);
    const [it, seen, failedOver] = [streams.setUp({ place: at({ url }) }), new Set(), latch()];
    await it.sendMany(range(100));
    it.handle((n) => seen.add(n) && failedOver);
    await it.engine.work();
    await eventually(async () =>
      expect(await redisClient(nodes[1].url).xpending("test:stream:{work}", "workers")).toContain(1),
    );
    await nodes[0].kill();
    failedOver.open();
    await eventually(async () => expect([seen.size, await it.open()]).toEqual([100, 0]));
  });

  test("after a restart the lag is right, and what was handled and trimmed does not count as lost", async () => {
    const server = await ownRedis("--appendfsync", "always");
    const it = streams.setUp({ place: at(server) });
    it.handle(() => {});
    await it.sendMany(range(100));
    await it.engine.drain();
    await it.sendMany(range(5));
    await server.kill();
    await server.restart();
    expect(await eventually(() => it.engine.stats())).toMatchObject([{ lag: 5, lost: 0 }]);
    await redisClient(server.url).xtrim("test:stream:{work}", "MAXLEN", 5);
    expect(await it.engine.stats()).toMatchObject([{ lag: 5, lost: 0 }]);
  });
});

test("a connection that is lost while it follows a moving slot does not end the process", async () => {
  const cluster = await own(startCluster);
  const link = await faultyLink(cluster.url);
  const it = queue.setUp({ place: at(link) });
  await it.send();
  const [dropped, midway] = [link.dropReplyTo(/asking/i), latch()];
  await Promise.all([moveSlot(cluster, "default", () => midway.open() || dropped), midway.then(() => it.send())]);
  expect(await it.open()).toBe(2);
});

test("a subscription that meets BUSY is not taken for a refusal", async () => {
  const server = await ownRedis("--busy-reply-threshold", "50");
  const [it, admin] = [queue.setUp({ place: at(server) }), redisClient(server.url)];
  it.handle(() => "result");
  await it.engine.work();
  const sent = await it.send();
  await admin.ping();
  const busy = redisClient(server.url)
    .eval("while true do end", 0)
    .catch(() => {});
  await eventually(() => expect(admin.get("key")).rejects.toThrow("BUSY"));
  const result = it.resultOf(sent);
  await eventually(async () => expect(it.lines.map(({ message }) => message).join()).toMatch("heartbeat"));
  await Promise.all([admin.script("KILL"), busy]);
  expect([await result, it.lines.filter(({ message }) => message.includes("subscription"))]).toEqual(["result", []]);
});

describe("over TLS", () => {
  test("the server is told the name that was asked for", async () => {
    const name = latch();
    const server = createServer({
      SNICallback: (asked, refuse) => name.open(asked) || refuse(new Error("no certificate")),
    });
    await once(server.listen(0, "localhost"), "listening");
    onTestFinished(() => void server.close());
    redisClient(`rediss://localhost:${server.address().port}`)
      .connect()
      .catch(() => {});
    expect(await name).toBe("localhost");
  });

  test("a Cluster's nodes keep the names that are on their certificates", async () => {
    const { dnsLookup } = redisClient("rediss+cluster://localhost").options;
    expect(await promisify(dnsLookup)("localhost")).toBe("localhost");
  });
});
