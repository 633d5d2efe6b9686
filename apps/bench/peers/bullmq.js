// At its defaults: auto-pipelining slows it.
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";

export async function connect({ redis, concurrency }) {
  const connection = new Redis(redis, { maxRetriesPerRequest: null });
  const queue = new Queue("work", { connection });
  return {
    send: (data) => queue.add("work", data),
    sendMany: (payloads) => queue.addBulk(payloads.map((data) => ({ name: "work", data }))),
    async work(handle) {
      const worker = new Worker("work", async (job) => handle(job.data), { connection, concurrency });
      return () => worker.close();
    },
    unfinished: () => queue.getJobCountByTypes("waiting", "active", "delayed", "failed"),
  };
}
