import { forever, keysUnder, range, seeded } from "@scallion/harness";
import fc from "fast-check";
import { expect, test } from "vitest";
import { defineTask, PermanentError, UsageError } from "../dist/index.js";
import { counts, isHousekeeping, Other, setUp, until, Work } from "./support.ts";

async function listAll(queue, filter, limit) {
  const all = [];
  let cursor: string | undefined;
  do {
    const page = await queue.list({ ...filter, limit, cursor });
    expect(page.items.length).toBeLessThanOrEqual(limit);
    all.push(...page.items);
    cursor = page.cursor;
  } while (cursor);
  return all;
}

test("for any filter and page size, the pages hold each matching job once", async () => {
  const { queue } = setUp();
  const Idle = defineTask("idle");
  const fates = ["completed", "failed", "cancelled", "scheduled", "queued", "running"];
  const plan = range(120).map((n) => ({ status: fates[n % 6], key: [undefined, "a", "b", "a b", "a"][n % 5], n }));
  const taskOf = ({ status, n }) => (status === "queued" || status === "cancelled" ? Idle : n % 7 ? Work : Other);
  const jobs = await queue.enqueueMany(
    plan.map((each) => ({
      task: taskOf(each),
      input: each.status,
      options: { key: each.key, priority: each.n % 4 ? 0 : 1, delay: each.status === "scheduled" ? "1h" : 0 },
    })),
  );
  const handler = (status) =>
    status === "failed" ? Promise.reject(new PermanentError("no")) : status === "running" && forever();
  await queue.handle(Work, handler).handle(Other, handler).work({ concurrency: 50 });
  for (const { status, n } of plan) await (status === "cancelled" ? jobs[n].cancel() : until(jobs[n], status));

  const filter = fc.record(
    {
      status: fc.subarray(fates, { minLength: 1 }),
      name: fc.constantFrom("work", "other", "idle"),
      key: fc.constantFrom("a", "b", "none"),
    },
    { requiredKeys: [], noNullPrototype: true },
  );
  const property = fc.asyncProperty(filter, fc.integer({ min: 1, max: 30 }), async (wanted, limit) => {
    const expected = plan.filter(
      (each) =>
        (wanted.status ?? fates).includes(each.status) &&
        (wanted.name ?? taskOf(each).name) === taskOf(each).name &&
        (wanted.key ?? each.key) === each.key,
    );
    const listed = await listAll(queue, wanted, limit);
    expect(listed.map(({ id, status }) => `${id} ${status}`).sort()).toEqual(
      expected.map(({ n, status }) => `${jobs[n].id} ${status}`).sort(),
    );
  });
  await fc.assert(property, seeded(60));
});

test("paging through queued jobs skips none while the head of the queue is taken", async () => {
  const { queue } = setUp();
  await queue.enqueueMany(Work, range(1500));
  const first = await queue.list({ status: "queued", limit: 700 });
  await queue.handle(Work, forever).work({ concurrency: 5 });
  await until(queue.job(first.items[4].id), "running");
  const second = await queue.list({ status: "queued", limit: 1000, cursor: first.cursor });
  expect([...first.items, ...second.items].map(({ input }) => input)).toEqual(range(1500));
});

test("scheduled jobs come soonest first, and failed ones newest first", async () => {
  const { queue } = setUp();
  await queue.enqueueMany([3, 1, 2].map((n) => ({ task: Other, input: n, options: { delay: `${n}h` } })));
  await queue.enqueueMany(Work, [4, 5, 6]);
  await queue.handle(Work, () => Promise.reject(new PermanentError("no"))).drain({ concurrency: 1 });
  expect((await listAll(queue, {}, 2)).map(({ input }) => input)).toEqual([1, 2, 3, 6, 5, 4]);
});

test("purge removes what matches, however much, and needs no worker to leave nothing behind", async () => {
  const { queue, prefix } = setUp();
  const runAt = new Date(Date.now() + 3_600_000);
  await queue.enqueueMany(
    range(6000).map((n) => ({
      task: n % 2 ? Work : Other,
      input: n,
      options: [{}, { key: `k${n % 900}` }, { runAt }][n % 3],
    })),
  );
  const waiting = ["queued", "scheduled"];
  expect(await queue.purge({ status: waiting, key: "k1" })).toBe(7);
  expect(await queue.purge({ status: waiting, name: "work" })).toBe(2993);
  expect(await counts(queue)).toEqual({ queued: 2000, scheduled: 1000 });
  expect(await queue.purge({ status: waiting })).toBe(3000);
  expect((await keysUnder(prefix)).filter((key) => !isHousekeeping(key))).toEqual([]);
});

test("a purge must name its statuses, and a cursor must be one of ours", async () => {
  const { queue } = setUp();
  for (const options of [undefined, {}, { status: "running" }, { status: "queued", key: undefined }])
    await expect(queue.purge(options)).rejects.toThrow(UsageError);
  for (const cursor of ["", "%%", btoa('["queued",{"position":"x"}]')])
    await expect(queue.list({ cursor })).rejects.toThrow(/cursor/);
});
