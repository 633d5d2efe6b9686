import { eventually, keysUnder, latch, ownRedis, range, redisClient } from "@scallion/harness";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { NotFoundError, StoreError } from "../dist/index.js";
import { counts, isHousekeeping, setUp, Work } from "./support.ts";

test("a user's own client is used and left open, whatever its reply mapping", async () => {
  const client = new Redis((await ownRedis()).url, { replyMapping: "resp3" }).on("error", () => {});
  onTestFinished(() => client.disconnect());
  const { queue } = setUp({ redis: client });
  await queue.handle(Work, (n) => n + 1).work();
  expect(await (await queue.enqueue(Work, 1)).result()).toBe(2);
  await queue.close();
  expect(await client.ping()).toBe("PONG");
});

test("once the retention has passed, nothing is left of a job", async () => {
  const { queue, prefix } = setUp({ retention: "1s" });
  const jobs = await queue.enqueueMany(Work, range(50));
  await jobs[0].cancel();
  queue.handle(Work, (n, ctx) => (n % 5 === 0 && ctx.attempt === 1 ? Promise.reject(new Error("once")) : n), {
    backoff: 0,
  });
  await queue.work();
  await jobs[5].result();
  await eventually(async () => expect(await counts(queue)).toEqual({}));
  await expect(jobs[1].status()).rejects.toThrow(NotFoundError);
  expect((await keysUnder(prefix)).filter((key) => !isHousekeeping(key))).toEqual([]);
});

test("a full server refuses a send whole, and workers can still drain it", async () => {
  const { url } = await ownRedis();
  const { queue } = setUp({ redis: url });
  await queue.enqueueMany(Work, range(100));
  await redisClient(url).config("SET", "maxmemory", "1");
  await expect(queue.enqueueMany(Work, range(10))).rejects.toThrow(/OOM/);
  await queue.handle(Work, () => {}).drain();
  expect(await counts(queue)).toEqual({ completed: 100 });
});

test("a restart of the server loses nothing and runs nothing twice", async () => {
  const server = await ownRedis("--appendfsync", "always");
  const { queue } = setUp({ redis: server.url });
  const [started, finish, seen] = [latch(), latch(), []];
  const jobs = await queue.enqueueMany(Work, range(20));
  await queue.handle(Work, (n) => seen.push(n) && (started.open() || finish)).work();
  await started;
  await server.kill();
  finish.open();
  await server.restart();
  await Promise.all(jobs.map((job) => job.result()));
  expect(seen.sort((a, b) => a - b)).toEqual(range(20));
});

test("a server that can lose work is warned of at start", async () => {
  const { url } = await ownRedis("--appendonly", "no", "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru");
  const { queue, lines } = setUp({ redis: url });
  await queue.stats();
  expect(lines.map(({ message }) => message)).toEqual([
    expect.stringContaining("appendonly"),
    expect.stringContaining("noeviction"),
  ]);
});

test("newer data is read unless it asks for a newer reader", async () => {
  const { twin, prefix } = setUp();
  const meta = `${prefix}:queue:{default}:meta`;
  await redisClient().hset(meta, { format: 99, oldestReader: 1 });
  await twin().enqueue(Work, 1);
  await redisClient().hset(meta, { oldestReader: 99 });
  await expect(twin().enqueue(Work, 2)).rejects.toThrow(StoreError);
});
