// With a 5 ms poll and a pool of 25. It picks its queues at launch, so `work` launches it again.
import { DBOS } from "@dbos-inc/dbos-sdk";
import postgres from "postgres";

export async function connect({ postgres: url, concurrency, steps }) {
  let handler;
  let begin;
  const workflow = DBOS.registerWorkflow(
    async (payload) => {
      begin();
      for (let step = 0; step < steps; step++) await DBOS.runStep(async () => step, { name: `step ${step}` });
      return handler(payload);
    },
    { name: "work" },
  );
  const config = { name: "bench", systemDatabaseUrl: url, systemDatabasePoolSize: 25, logLevel: "error" };
  DBOS.setConfig({ ...config, listenQueues: [] });
  await DBOS.launch();
  await DBOS.registerQueue("work", { workerConcurrency: concurrency, minPollingIntervalMs: 5 });
  const sql = postgres(url);
  const send = (payload) => DBOS.startWorkflow(workflow, { queueName: "work" })(payload);
  return {
    send,
    sendMany: (payloads) => Promise.all(payloads.map(send)),
    async work(...callbacks) {
      [handler, begin] = callbacks;
      await DBOS.shutdown();
      DBOS.setConfig({ ...config, listenQueues: ["work"] });
      await DBOS.launch();
      return () => DBOS.shutdown();
    },
    unfinished: async () =>
      (await sql`select count(*)::int from dbos.workflow_status where status <> 'SUCCESS'`)[0].count,
  };
}
