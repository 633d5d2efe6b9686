import { createQueue, defineTask } from "@scallion/queue";
import type { Client, Payload, Setup } from "../contestant.ts";
import { middleware } from "./defaults.ts";
import { FEATURES } from "./features.ts";
import { unfinishedWork } from "./unfinished.ts";

const Work = defineTask<Payload>("work");

export async function connect({ redis, concurrency = 10, feature = "", keys = 1 }: Setup): Promise<Client> {
  const { send, handler: options, engine } = FEATURES[feature] ?? {};
  const queue = createQueue({ redis, middleware, ...engine });
  let handler: (payload: Payload) => unknown;
  if (feature === "batch") queue.handleBatch(Work, async (items) => items.map(({ input }) => handler(input)));
  else if (feature === "progress") queue.handle(Work, (payload, ctx) => ctx.progress(50).then(() => handler(payload)));
  else queue.handle(Work, async (payload) => handler(payload), options);
  const optionsOf = ({ n }: Payload) => send?.(n, `key ${n % keys}`);
  return {
    send: (payload) => queue.enqueue(Work, payload, optionsOf(payload)),
    sendMany: (payloads) =>
      send
        ? queue.enqueueMany(payloads.map((input) => ({ task: Work, input, options: optionsOf(input) })))
        : queue.enqueueMany(Work, payloads),
    async work(handle) {
      handler = handle;
      const worker = await queue.work({ concurrency });
      return () => worker.stop();
    },
    unfinished: () => unfinishedWork(queue),
  };
}
