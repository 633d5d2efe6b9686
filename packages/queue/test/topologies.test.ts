import { eventually, latch, own, range, redisClient } from "@scallion/harness";
import { startCluster, startSentinel } from "@scallion/services";
import { expect, test } from "vitest";
import { counts, setUp, Work } from "./support.ts";

test("on a Cluster, queues on every node run keyed, delayed and plain jobs, and their workers are seen", async () => {
  const { url, nodes } = await own(startCluster);
  const { twin, lines } = setUp({ redis: url });
  for (const name of ["a", "b", "c"]) {
    await twin({ name })
      .handle(Work, (n) => n * 2, { perKey: 1 })
      .work();
    const jobs = await twin({ name }).enqueueMany(
      [{}, { key: "k" }, { delay: 20 }].map((options, input) => ({ task: Work, input, options })),
    );
    expect(await Promise.all(jobs.map((job) => job.result()))).toEqual([0, 2, 4]);
  }
  for (const node of nodes) {
    expect(await redisClient(node.url).pubsub("SHARDCHANNELS", "*:worker:*")).toHaveLength(1);
  }
  expect(lines).toEqual([]);
});

test("when a queue's slot moves to another node, nothing is lost or run twice", async () => {
  const { url, nodes } = await own(startCluster);
  const { queue } = setUp({ redis: url, name: "b" });
  const [seen, moved] = [[], latch()];
  const jobs = await queue.enqueueMany(Work, range(100));
  await queue.handle(Work, (n) => seen.push(n) && moved).work();
  await eventually(() => expect(seen).toHaveLength(10));

  const [from, to] = nodes.map((node) => redisClient(node.url));
  const [slot, fromId, toId] = [
    await from.cluster("KEYSLOT", "b"),
    await from.cluster("MYID"),
    await to.cluster("MYID"),
  ];
  await to.cluster("SETSLOT", slot, "IMPORTING", fromId);
  await from.cluster("SETSLOT", slot, "MIGRATING", toId);
  moved.open();
  const nextKey = async () => (await from.cluster("GETKEYSINSLOT", slot, 1))[0];
  for (let key = await nextKey(); key; key = await nextKey())
    await from.migrate("127.0.0.1", nodes[1].port, key, 0, 5000);
  for (const node of [to, from]) await node.cluster("SETSLOT", slot, "NODE", toId);

  await Promise.all(jobs.map((job) => job.result()));
  expect([seen.sort((a, b) => a - b), await counts(queue)]).toEqual([range(100), { completed: 100 }]);
  await eventually(async () => expect(await to.pubsub("SHARDCHANNELS", "*:worker:*")).toHaveLength(1));
});

test("work goes on after Sentinel has failed over", async () => {
  const { url, nodes } = await own(startSentinel);
  const { queue } = setUp({ redis: url });
  const [seen, failedOver] = [new Set(), latch()];
  const jobs = await queue.enqueueMany(Work, range(100));
  await queue.handle(Work, (n) => seen.add(n) && failedOver).work();
  await eventually(async () => expect(await redisClient(nodes[1].url).keys("*:held:*")).toHaveLength(1));
  await nodes[0].kill();
  failedOver.open();
  await Promise.all(jobs.map((job) => job.result()));
  await (await queue.enqueue(Work, 100)).result();
  expect([seen.size, await counts(queue)]).toEqual([101, { completed: 101 }]);
});
