import { createWorkflows, defineWorkflow } from "@scallion/workflow";
import type { Client, Payload, Setup } from "../contestant.ts";
import { middleware } from "./defaults.ts";

const Work = defineWorkflow<Payload>("work");

export async function connect({ postgres, concurrency = 10, steps = 0 }: Setup): Promise<Client> {
  const workflows = createWorkflows({ postgres, middleware });
  let handler: (payload: Payload) => unknown;
  workflows.handle(Work, async (payload, ctx) => {
    for (let step = 0; step < steps; step++) await ctx.step(`step ${step}`, async () => step);
    return handler(payload);
  });
  return {
    send: (payload) => workflows.start(Work, payload),
    sendMany: (payloads) => workflows.startMany(Work, payloads),
    async work(handle) {
      handler = handle;
      const worker = await workflows.work({ concurrency });
      return () => worker.stop();
    },
    unfinished: () =>
      workflows.stats().then(({ queued, running, suspended, failed }) => queued + running + suspended + failed),
  };
}
