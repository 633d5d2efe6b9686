import { createBroker, defineStream, idempotent, type MessageCtx } from "@scallion/streams";
import type { Client, Payload, Setup } from "../contestant.ts";
import { middleware } from "./defaults.ts";
import { FEATURES } from "./features.ts";
import { unfinishedMessages } from "./unfinished.ts";

const Results = defineStream<number>("results");

const SUBSCRIPTIONS: Readonly<Record<string, object>> = {
  idempotent: { middleware: [idempotent<MessageCtx<Payload>>({ key: (ctx) => `${ctx.input.n}` })] },
  "ack before": { ack: "before" },
  publishTo: { publishTo: Results },
};

export async function connect({ redis, concurrency = 1, feature = "", keys = 1 }: Setup): Promise<Client> {
  const { send, handler: limits } = FEATURES[feature] ?? {};
  const Work = defineStream<Payload>("work", feature === "partitions" ? { partitions: 8 } : {});
  const broker = createBroker({ redis, middleware });
  const options = { group: "workers", ...limits, ...SUBSCRIPTIONS[feature] };
  let handler: (payload: Payload) => unknown;
  if (feature === "batch")
    broker.subscribeBatch(Work, async (items) => items.map(({ input }) => handler(input)), options);
  else broker.subscribe(Work, async (payload) => handler(payload) ?? payload.n, options);
  const optionsOf = ({ n }: Payload) => send?.(n, `key ${n % keys}`);
  return {
    send: (payload) => broker.publish(Work, payload, optionsOf(payload)),
    sendMany: (payloads) =>
      send
        ? broker.publishMany(payloads.map((body) => ({ stream: Work, body, options: optionsOf(body) })))
        : broker.publishMany(Work, payloads),
    async work(handle) {
      handler = handle;
      const worker = await broker.work({ concurrency });
      return () => worker.stop();
    },
    unfinished: () => unfinishedMessages(broker, Work.name),
  };
}
