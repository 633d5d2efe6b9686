import { aborted, addresses, eventually, faultyLink, latch, range, redisClient } from "@scallion/harness";
import { expect, test } from "vitest";
import { defineStream, RejectMessage } from "../dist/index.js";
import { Orders, setUp } from "./support.ts";

test("a process runs one suspect at a time, whichever partitions and workers they come to", async () => {
  const { broker, twin, prefix } = setUp();
  const Spread = defineStream("spread", { partitions: 4 });
  const sent = await broker.publishMany(Spread, range(8));
  await broker.subscribe(Spread, () => Promise.reject(new RejectMessage()), { group: "g" }).drain();
  // As two crashes would have left them, without the wait.
  const redis = redisClient();
  for (const [entry, partition] of sent.map(({ id }) => id.split("/")))
    await redis.hset(`${prefix}:stream:{spread${partition === "0" ? "" : `%p${partition}`}}:group:g:crashes`, entry, 2);
  await broker.deadLetters.replay({});

  const running = [];
  const handler = async (_body, ctx) => {
    const [{ workers }] = await broker.activity();
    running.push(workers.flatMap(({ held }) => held).filter((id) => id !== ctx.id));
  };
  await Promise.all(
    [twin(), twin()].map((each) => each.subscribe(Spread, handler, { group: "g" }).work({ concurrency: 8 })),
  );
  await eventually(() => expect(running).toHaveLength(8));
  expect(running).toEqual(Array(8).fill([]));
});

test("suspects do not wait for one whose server is away", async () => {
  const [link, started, seen] = [await faultyLink(addresses.redis), latch(), []];
  const withSuspects = async (count) => {
    const { broker, twin, prefix } = setUp();
    const sent = await broker.publishMany(Orders, range(count));
    await broker.subscribe(Orders, () => Promise.reject(new RejectMessage()), { group: "g" }).drain();
    for (const { id } of sent) await redisClient().hset(`${prefix}:stream:{orders}:group:g:crashes`, id, 2);
    await broker.deadLetters.replay({});
    return twin;
  };
  const [away, here] = [await withSuspects(1), await withSuspects(20)];
  await away({ redis: link.url })
    .subscribe(Orders, (_body, ctx) => started.open() || aborted(ctx.signal), { group: "g" })
    .work();
  await started;
  link.cut();
  await here()
    .subscribe(Orders, (n) => void seen.push(n), { group: "g" })
    .work();
  await eventually(() => expect(seen).toHaveLength(20));
});
