import { eventually, range, redisClient } from "@scallion/harness";
import { expect, test } from "vitest";
import { defineStream, RejectMessage } from "../dist/index.js";
import { setUp } from "./support.ts";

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
