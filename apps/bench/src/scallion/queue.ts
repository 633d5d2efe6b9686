import { createQueue, defineTask } from "@scallion/queue";
import type { Client, Payload, Setup } from "../contestant.ts";
import { middleware } from "./defaults.ts";

const Work = defineTask<Payload>("work");

export async function connect({ redis, concurrency = 10 }: Setup): Promise<Client> {
  const queue = createQueue({ redis, middleware });
  let handler: (payload: Payload) => unknown;
  queue.handle(Work, async (payload) => handler(payload));
  return {
    send: (payload) => queue.enqueue(Work, payload),
    sendMany: (payloads) => queue.enqueueMany(Work, payloads),
    async work(handle) {
      handler = handle;
      const worker = await queue.work({ concurrency });
      return () => worker.stop();
    },
    unfinished: () =>
      queue.stats().then(({ scheduled, queued, running, failed }) => scheduled + queued + running + failed),
  };
}
