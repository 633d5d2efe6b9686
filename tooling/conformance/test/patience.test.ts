// How long a worker waits by default. All engines share these timers, so one in memory shows them, on a fake clock.
import { aborted, closing, forever, latch, range, recordingLogger } from "@scallion/harness";
import { createQueue, defineTask } from "@scallion/queue";
import { memoryQueue } from "@scallion/queue/memory";
import { expect, onTestFinished, test, vi } from "vitest";

const Work = defineTask("work");

function setUp() {
  const queue = closing(createQueue({ store: memoryQueue(), logger: recordingLogger() }));
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const pass = async (ms) => {
    vi.advanceTimersByTime(ms);
    for (const _ of range(10)) await queue.stats();
  };
  return { queue, pass };
}

test("a handler that ignores its signal keeps its slot for 5 s, and no longer", async () => {
  const { queue, pass } = setUp();
  const stuck = latch();
  queue.handle(Work, (input) => input === "stuck" && (stuck.open() || forever()), { timeout: 100, attempts: 1 });
  const [, next] = await queue.enqueueMany(Work, ["stuck", "next"]);
  await queue.work({ concurrency: 1, prefetch: 0 });
  await stuck;
  await pass(100);
  await pass(4999);
  expect(await next.status()).toBe("queued");
  await pass(1);
  expect(await next.result()).toBe(false);
});

test("stop gives running work 25 s, then hands it back", async () => {
  const { queue, pass } = setUp();
  const started = latch();
  queue.handle(Work, (_input, { signal }) => started.open(signal) || aborted(signal));
  const job = await queue.enqueue(Work, undefined);
  const worker = await queue.work();
  const signal = await started;
  const stopped = worker.stop();
  await pass(24_999);
  expect(signal.aborted).toBe(false);
  await pass(1);
  expect([await stopped, await job.status()]).toEqual([{ abandoned: [job.id] }, "queued"]);
});
