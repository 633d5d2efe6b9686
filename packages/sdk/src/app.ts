import { type Extension, type Failure, onEnqueue, type Plugin, type Send, UsageError } from "@scallion/kernel";
import type { InOrder, Listed, With, WithAll } from "@scallion/kernel/engine";
import type { Queue } from "@scallion/queue";
import {
  type BatchHandler,
  type BatchOptions,
  Engine,
  parseOptions,
  stopOptions,
  workOptions,
} from "@scallion/runtime";
import type { Health, StopOptions, Stopped, Worker, WorkOptions } from "@scallion/runtime/types";
import type { Broker, MessageCtx, Publishable, Stream, SubscribeOptions } from "@scallion/streams";
import type { SentBy, Signals, Workflow, Workflows } from "@scallion/workflow";
import { Client } from "./client.ts";
import { Engines } from "./engines.ts";
import { type Feed, type SignalFromOptions, type StartFromOptions, signalling, starting } from "./feeds.ts";
import type { Contract, CtxOf, InputOf, OptionsOf, ReturnedBy } from "./handling.ts";
import { type InspectOptions, inspect, type WorkTree } from "./inspect.ts";
import { type AppCtx, type AppOptions, appOptions, onBehalfOf } from "./options.ts";

type Gives<Value> = NoInfer<Value | Promise<Value>>;

const STOP_SIGNALS = ["SIGTERM", "SIGINT"] as const;
const runOptions = workOptions.extend(stopOptions.shape);

/** The queue, the workflows and the broker as one. `Added` is what its `context` and middleware add to ctx. */
export class App<Added = object, Metadata = unknown> extends Client<Metadata> implements AsyncDisposable {
  readonly #onClose = new Set<() => void>();

  /** It throws if the app has no `redis`. */
  get queue(): Queue<Added, Metadata> {
    return this.engines.get("queue") as never;
  }

  /** It throws if the app has no `postgres`. */
  get workflows(): Workflows<Added, Metadata> {
    return this.engines.get("workflows") as never;
  }

  /** It throws if the app has no `redis`. */
  get broker(): Broker<Added, Metadata> {
    return this.engines.get("broker") as never;
  }

  /** Adds a middleware or plugin to every engine, and gives this same app with a wider type. */
  use<M extends Extension<AppCtx<Metadata> & Added>>(extension: M): App<With<Added, M>, Metadata> {
    for (const engine of this.engines.all) (engine as Queue).use(extension as Plugin);
    return this as never;
  }

  /** Calls `fn` before every send. It may change the send, and a throw refuses it. */
  onEnqueue(fn: (send: Send) => unknown): this {
    return this.use(onEnqueue(fn)) as never;
  }

  /** Calls `fn` after each failed attempt. */
  onError(fn: (failure: Failure<AppCtx<Metadata> & Added>) => unknown): this {
    return this.use({ onError: fn }) as never;
  }

  /** Registers the handler of a task or a workflow. */
  handle<
    C extends Contract,
    const List extends readonly Listed<CtxOf<C, unknown, Metadata> & Added>[],
    Payload = unknown,
  >(
    contract: C,
    handler: (input: InputOf<C>, ctx: CtxOf<C, InputOf<C>, Metadata> & WithAll<Added, List>) => Gives<ReturnedBy<C>>,
    options?: OptionsOf<C, List & InOrder<CtxOf<C, unknown, Metadata> & Added, List>, Payload>,
  ): this {
    this.#engineOf(contract, "handle()").handle(contract as never, handler as never, options as never);
    return this;
  }

  /** Hands work over several at a time. A batch gets neither `context` nor per-attempt middleware. */
  handleBatch<C extends Contract, Payload = unknown>(
    contract: C,
    handler: BatchHandler<InputOf<C>, NoInfer<ReturnedBy<C>>>,
    options?: OptionsOf<C, readonly Plugin[], Payload> & BatchOptions,
  ): this {
    this.#engineOf(contract, "handleBatch()").handleBatch(contract as never, handler as never, options as never);
    return this;
  }

  /** Registers the handler of a stream's messages for one consumer group. */
  subscribe<Body, const List extends readonly Listed<MessageCtx<Body, Metadata> & Added>[], Result = unknown>(
    stream: Stream<unknown, Body>,
    handler: (body: Body, ctx: MessageCtx<Body, Metadata> & WithAll<Added, List>) => Gives<Publishable<Result>>,
    options: SubscribeOptions<Result, List & InOrder<MessageCtx<Body, Metadata> & Added, List>>,
  ): this {
    this.broker.subscribe<Body, List, Result>(stream, handler, options);
    return this;
  }

  /** The same, several messages at a time. */
  subscribeBatch<Body, Result = unknown>(
    stream: Stream<unknown, Body>,
    handler: BatchHandler<Body, NoInfer<Publishable<Result>>>,
    options: SubscribeOptions<Result, readonly Plugin[]> & BatchOptions,
  ): this {
    this.broker.subscribeBatch<Body, Result>(stream, handler, options);
    return this;
  }

  /** Starts a run for each message of a stream, once however often it is delivered. */
  startFrom<Body, Input>(
    stream: Stream<unknown, Body>,
    workflow: Workflow<Input, unknown, unknown, unknown>,
    options: StartFromOptions<NoInfer<Body>, MessageCtx<NoInfer<Body>, Metadata> & Added, NoInfer<Input>, Metadata>,
  ): this {
    return this.#feed("startFrom()", stream, starting(this.engines.get("workflows"), workflow, options));
  }

  /** Signals a run for each message of a stream, once. A message whose run is not open fails, and is retried. */
  signalFrom<Body, S extends Signals, Name extends keyof S & string>(
    stream: Stream<unknown, Body>,
    workflow: Workflow<unknown, unknown, unknown, unknown, S>,
    signal: Name,
    options: SignalFromOptions<NoInfer<Body>, MessageCtx<NoInfer<Body>, Metadata> & Added, NoInfer<SentBy<S[Name]>>>,
  ): this {
    return this.#feed("signalFrom()", stream, signalling(this.engines.get("workflows"), workflow, signal, options));
  }

  /** The tree of runs, steps, jobs and messages that came from the one with this id. */
  inspect(id: string, options?: InspectOptions): Promise<WorkTree> {
    return inspect(this.engines.reach, id, options);
  }

  /** Starts a worker on every engine, and resolves once all are running. Each has `concurrency` slots of its own. */
  async work(options?: WorkOptions): Promise<Worker> {
    return Engine.workAll(this.engines.all, parseOptions(workOptions, options, "work()") as WorkOptions);
  }

  /** Works until no engine has anything due, including what the work itself sends. */
  async drain(options?: WorkOptions): Promise<void> {
    await Engine.drainAll(this.engines.all, parseOptions(workOptions, options, "drain()") as WorkOptions);
  }

  /** Works until SIGTERM, SIGINT or `close()`, and resolves once the app is closed. A second signal ends the process. */
  async run(options?: WorkOptions & StopOptions): Promise<Stopped> {
    const { timeout, ...work } = parseOptions(runOptions, options, "run()");
    let stop!: () => void;
    const stopped = new Promise<void>((resolve) => {
      stop = resolve;
    });
    this.#onClose.add(stop);
    for (const signal of STOP_SIGNALS) process.on(signal, stop);
    try {
      await Promise.race([stopped, this.work(work as WorkOptions).then(() => stopped)]);
    } finally {
      for (const signal of STOP_SIGNALS) process.off(signal, stop);
      await this.close({ timeout });
    }
    return this.close();
  }

  /** All engines in one report, with each problem after its engine's name. Never throws, and answers within 2 s. */
  async health(): Promise<Health> {
    const reports = await Promise.all(
      this.engines.named.map(async ([name, engine]) => ({ name, ...(await engine.health()) })),
    );
    return {
      ok: reports.every(({ ok }) => ok),
      problems: reports.flatMap(({ name, problems }) => problems.map((problem) => `${name}: ${problem}`)),
      workers: Math.max(...reports.map(({ workers }) => workers)),
      unhandled: reports.flatMap(({ unhandled }) => unhandled),
    };
  }

  /** Stops all workers by one deadline, and then closes the connections that the app opened. */
  async close(options?: StopOptions): Promise<Stopped> {
    const closing = Engine.closeAll(this.engines.all, parseOptions(stopOptions, options, "close()"));
    for (const tell of this.#onClose) tell();
    return closing.finally(() => this.engines.lineage?.close());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  #feed(caller: string, stream: Stream, { handler, options }: Feed): this {
    onBehalfOf(caller, () => this.engines.get("broker").subscribe(stream, handler, options as never));
    return this;
  }

  #engineOf(contract: unknown, where: string): Pick<Queue, "handle" | "handleBatch"> {
    const { kind } = Object(contract);
    if (kind === "task" || kind === "workflow")
      return this.engines.get(kind === "task" ? "queue" : "workflows") as never;
    throw new UsageError(`${where} takes a contract from defineTask() or defineWorkflow(). A stream has subscribe()`);
  }
}

/** Makes an app. It has a queue and a broker if it is given `redis`, and workflows if it is given `postgres`. */
export function createApp<
  Context extends object = object,
  Metadata = unknown,
  const List extends readonly Listed<AppCtx<Metadata> & Context>[] = readonly Listed<AppCtx<Metadata> & Context>[],
>(
  options: AppOptions<Context, Metadata, List & InOrder<AppCtx<Metadata> & Context, List>>,
): App<WithAll<Context, List>, Metadata> {
  return new App(new Engines(parseOptions(appOptions, options, "createApp()")));
}
