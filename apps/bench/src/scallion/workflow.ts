import { createWorkflows, defineEvent, defineWorkflow, type WorkflowCtx } from "@scallion/workflow";
import type { Client, Payload, Setup } from "../contestant.ts";
import { middleware } from "./defaults.ts";
import { featureOf } from "./features.ts";
import { unfinishedWork } from "./unfinished.ts";

const Child = defineWorkflow<number>("child");
const Ready = defineEvent<Payload>("ready");

/** What a run does before its steps. */
const OPENINGS: Readonly<Record<string, (ctx: WorkflowCtx<Payload>) => unknown>> = {
  undo: (ctx) => ctx.step("charge", async () => 1, { undo: () => {} }),
  parallel: (ctx) => Promise.all([0, 1, 2].map((n) => ctx.step(`branch ${n}`, async () => n))),
  sleep: (ctx) => ctx.sleep("nap", 20),
  event: (ctx) => ctx.waitForEvent("ready", Ready, { match: { n: ctx.input.n } }),
  signal: (ctx) => ctx.waitForSignal("go", "go"),
  child: (ctx) => ctx.invokeAndWait("child", Child, 1),
  state: (ctx) => ctx.setState("begun"),
};

export async function connect(setup: Setup): Promise<Client> {
  const { postgres, concurrency = 10, steps = 0, feature = "", keys = 1, crowded } = setup;
  const { send, value, schema, handler: options, engine } = featureOf(setup);
  const Work = defineWorkflow<Payload>("work", schema && { input: schema });
  const workflows = createWorkflows({ postgres, middleware, queues: { default: { ...engine } } });
  let handler: (payload: Payload) => unknown;
  let begin: () => void;
  const run = async (payload: Payload, ctx: WorkflowCtx<Payload>) => {
    begin();
    if (feature in OPENINGS) await OPENINGS[feature]?.(ctx);
    for (let step = 0; step < steps; step++) await ctx.step(`step ${step}`, async () => step);
    return handler(payload);
  };
  if (feature === "batch") workflows.handleBatch(Work, async (items) => items.map(({ input }) => handler(input)));
  else workflows.handle(Work, run, options);
  if (feature === "child") workflows.handle(Child, async (n) => n);
  const optionsOf = ({ n }: Payload) => send?.(n, `key ${n % keys}`);
  const idle = crowded ? await workflows.stats().then(({ suspended }) => suspended) : 0;

  const start = (payload: Payload) => workflows.start(Work, value(payload), optionsOf(payload));
  return {
    send: feature === "result" ? (payload) => start(payload).then((each) => each.result()) : start,
    list: async () => (await workflows.list({ status: "queued" })).items,
    async sendMany(payloads) {
      const runs = await (send
        ? workflows.startMany(payloads.map((input) => ({ workflow: Work, input, options: optionsOf(input) })))
        : workflows.startMany(Work, payloads));
      if (feature === "event") await Promise.all(payloads.map((payload) => workflows.emit(Ready, payload)));
      if (feature === "signal") await Promise.all(runs.map((each) => each.signal("go", 1)));
    },
    async work(...callbacks) {
      [handler, begin] = callbacks;
      const worker = await workflows.work({ concurrency });
      return () => worker.stop();
    },
    unfinished: async () => (await unfinishedWork(workflows)) - idle,
  };
}
