// The queue and the workflow engine, each with `sendOne`, `sendMany` and `find` as other names for its own calls.
import { createQueue, defineTask, type GlobalLimits } from "@scallion/queue";
import { createWorkflows, defineWorkflow, type Workflow } from "@scallion/workflow";
import type { Place } from "./drivers.ts";

const queue = {
  name: "queue",
  server: "redis",
  define: defineTask,
  create({ url, namespace }: Place, options: object) {
    const engine = createQueue({ redis: url, prefix: namespace, ...options });
    return Object.assign(engine, { sendOne: engine.enqueue, sendMany: engine.enqueueMany, find: engine.job });
  },
};

const workflow = {
  name: "workflow",
  server: "postgres",
  define: defineWorkflow,
  create({ url, namespace }: Place, { globalConcurrency, rate, ...options }: GlobalLimits) {
    const engine = createWorkflows({
      postgres: url,
      schema: namespace,
      queues: { default: { globalConcurrency, rate } },
      ...options,
    });
    const sendMany = (first: Workflow | Array<{ task: Workflow; input: unknown }>, second: never, third: never) =>
      Array.isArray(first)
        ? engine.startMany(
            first.map(({ task, ...rest }) => ({ workflow: task, ...rest })),
            second,
          )
        : engine.startMany(first, second, third);
    return Object.assign(engine, { sendOne: engine.start, sendMany, find: engine.run });
  },
};

export const workDrivers = [queue, workflow] as const;
