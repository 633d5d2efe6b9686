// Plain work on one engine, through one of the interfaces that users call. The module's URL names both.
import { AlwaysOffSampler, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import * as Scallion from "@scallion/effect";
import { otel } from "@scallion/otel";
import { createApp, defineStream, defineTask, defineWorkflow } from "@scallion/sdk";
import { Effect } from "effect";
import type { Client, Payload, Setup } from "../contestant.ts";
import { middleware } from "./defaults.ts";
import { unfinishedMessages, unfinishedWork } from "./unfinished.ts";

const { engine, via } = Object.fromEntries(new URL(import.meta.url).searchParams);
const [Job, Run, Messages] = [
  defineTask<Payload>("work"),
  defineWorkflow<Payload>("work"),
  defineStream<Payload>("work"),
];

export async function connect({ redis, postgres, concurrency = 10, steps = 0 }: Setup): Promise<Client> {
  const app = createApp({ ...(engine === "workflow" ? { postgres } : { redis }), middleware });
  if (via === "otel") {
    new NodeTracerProvider({ sampler: new AlwaysOffSampler() }).register();
    app.use(otel());
  }
  let handler: (payload: Payload) => unknown;
  let begin: () => void;
  const plain = async (payload: Payload) => handler(payload);
  const effectful = (payload: Payload) => Effect.sync(() => handler(payload));
  const names = Array.from({ length: steps }, (_, step) => `step ${step}`);
  const client = (own: Omit<Client, "work">): Client => ({
    ...own,
    async work(...callbacks) {
      [handler, begin] = callbacks;
      const worker = await app.work({ concurrency });
      return () => worker.stop();
    },
  });

  if (engine === "queue") {
    if (via === "Effect") await Effect.runPromise(Scallion.handle(app.queue, Job, effectful));
    else app.handle(Job, plain);
    return client({
      send: (payload) => app.enqueue(Job, payload),
      sendMany: (payloads) => app.enqueueMany(Job, payloads),
      unfinished: () => unfinishedWork(app.queue),
    });
  }
  if (engine === "streams") {
    const options = { group: "workers" };
    if (via === "Effect") await Effect.runPromise(Scallion.subscribe(app.broker, Messages, effectful, options));
    else app.subscribe(Messages, plain, options);
    return client({
      send: (payload) => app.publish(Messages, payload),
      sendMany: (payloads) => app.publishMany(Messages, payloads),
      unfinished: () => unfinishedMessages(app.broker, Messages.name),
    });
  }
  if (via === "Effect") {
    const allSteps = Effect.forEach(names, (name) => Scallion.step(name, Effect.succeed(1)));
    await Effect.runPromise(
      Scallion.handle(app.workflows, Run, (payload) => {
        begin();
        return Effect.andThen(allSteps, effectful(payload));
      }),
    );
  } else {
    app.handle(Run, async (payload, ctx) => {
      begin();
      for (const name of names) await ctx.step(name, async () => 1);
      return handler(payload);
    });
  }
  return client({
    send: (payload) => app.start(Run, payload),
    sendMany: (payloads) => app.startMany(Run, payloads),
    unfinished: () => unfinishedWork(app.workflows),
  });
}
