import { Redis } from "ioredis";
import { StreamChannelBroker } from "redis-streams-broker";
import { connect as connectPlainly } from "./ioredis.js";

export async function connect(setup) {
  const broker = new StreamChannelBroker(new Redis(setup.redis), "work");
  return {
    ...(await connectPlainly(setup)),
    async work(handle) {
      const group = await broker.joinConsumerGroup("workers", "0");
      const take = async (message) => (await handle(JSON.parse(message.payload.data))) ?? message.markAsRead();
      const onBatch = async (messages) => void (await Promise.all(messages.map(take)));
      const subscription = await group.subscribe("one", onBatch, 100, setup.concurrency);
      return async () => group.unsubscribe(subscription);
    },
  };
}
