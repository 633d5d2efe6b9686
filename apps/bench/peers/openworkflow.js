import { OpenWorkflow } from "openworkflow";
import { BackendPostgres } from "openworkflow/postgres";

export async function connect({ postgres, concurrency, steps }) {
  const backend = await BackendPostgres.connect(postgres);
  const client = new OpenWorkflow({ backend });
  let handler;
  let begin;
  const workflow = client.defineWorkflow({ name: "work" }, async ({ input, step }) => {
    begin();
    for (let n = 0; n < steps; n++) await step.run({ name: `step ${n}` }, async () => n);
    return handler(input);
  });
  const send = (payload) => workflow.run(payload);
  return {
    send,
    sendMany: (payloads) => Promise.all(payloads.map(send)),
    async work(...callbacks) {
      [handler, begin] = callbacks;
      const worker = client.newWorker({ concurrency });
      await worker.start();
      return () => worker.stop();
    },
    unfinished: () => backend.countWorkflowRuns().then(({ pending, running, failed }) => pending + running + failed),
  };
}
