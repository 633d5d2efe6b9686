// With events and job objects off, as its manual advises for speed. It stores no results.
import Queue from "bee-queue";

export async function connect({ redis, concurrency }) {
  const settings = { redis: { url: redis }, getEvents: false, sendEvents: false, storeJobs: false };
  const queue = await new Queue("work", { ...settings, isWorker: false }).ready();
  return {
    send: (data) => queue.createJob(data).save(),
    sendMany: (payloads) => queue.saveAll(payloads.map((data) => queue.createJob(data))),
    async work(handle) {
      const worker = new Queue("work", settings);
      worker.process(concurrency, async (job) => handle(job.data));
      return () => worker.close();
    },
    unfinished: () => queue.checkHealth().then(({ waiting, active, failed }) => waiting + active + failed),
  };
}
