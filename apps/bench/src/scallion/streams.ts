import { createBroker, defineStream } from "@scallion/streams";
import type { Client, Payload, Setup } from "../contestant.ts";
import { middleware } from "./defaults.ts";

const Work = defineStream<Payload>("work");

export async function connect({ redis, concurrency = 1 }: Setup): Promise<Client> {
  const broker = createBroker({ redis, middleware });
  let handler: (payload: Payload) => unknown;
  broker.subscribe(Work, async (payload) => handler(payload), { group: "workers" });
  return {
    send: (payload) => broker.publish(Work, payload),
    sendMany: (payloads) => broker.publishMany(Work, payloads),
    async work(handle) {
      handler = handle;
      const worker = await broker.work({ concurrency });
      return () => worker.stop();
    },
    unfinished: async () =>
      (await broker.stats()).reduce((sum, { lag, pending, dead }) => sum + lag + pending + dead, 0),
  };
}
