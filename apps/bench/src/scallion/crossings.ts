// Work that goes from one engine to another.
import { createApp, defineStream, defineTask, defineWorkflow, type RunCtx } from "@scallion/sdk";
import postgres from "postgres";
import type { Client, Payload, Setup } from "../contestant.ts";
import { middleware } from "./defaults.ts";
import { unfinishedWork } from "./unfinished.ts";

const [Run, Job, Messages] = [
  defineWorkflow<Payload>("run"),
  defineTask<Payload>("job"),
  defineStream<Payload>("messages"),
];

const CROSSINGS: Readonly<Record<string, (ctx: RunCtx, payload: Payload) => Promise<unknown>>> = {
  call: (ctx, payload) => ctx.call("cross", Job, payload),
  enqueue: (ctx, payload) => ctx.enqueue("cross", Job, payload),
  publish: (ctx, payload) => ctx.publish("cross", Messages, payload),
};

export async function connect({ redis, postgres: url, concurrency = 10, feature = "" }: Setup): Promise<Client> {
  const app = createApp({ redis, postgres: url, middleware });
  const [cross, sql] = [CROSSINGS[feature], postgres(url)];
  let handler: (payload: Payload) => unknown;
  let begin: () => void;
  app.handle(Job, async (payload) => (cross ? payload.n : handler(payload)));
  app.handle(Run, async (payload, ctx) => {
    begin();
    await cross?.(ctx, payload);
    return handler(payload);
  });
  return {
    send: (payload) => sql.begin((tx) => app.enqueue(Job, payload, { tx })),
    sendMany: (payloads) => app.startMany(Run, payloads),
    async work(...callbacks) {
      [handler, begin] = callbacks;
      const worker = await app.work({ concurrency });
      return () => worker.stop();
    },
    unfinished: async () => (await unfinishedWork(app.workflows)) + (await unfinishedWork(app.queue)),
  };
}
