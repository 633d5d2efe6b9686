import {
  type Ctx,
  type EngineInfo,
  type Failure,
  type Kind,
  type Logger,
  onEnqueue,
  type Plugin,
  type Schema,
  type Send,
  UsageError,
} from "@scallion/kernel";
import {
  type AttemptRules,
  BUILT_IN_KEYS,
  type Hooks,
  hooksOf,
  skippedByBatches,
  toPlugin,
} from "@scallion/kernel/engine";
import type { z } from "zod";
import { Courier } from "./calls.ts";
import { consoleLogger } from "./logger.ts";
import {
  checkName,
  type EngineSettings,
  type HandlerSettings,
  type Limits,
  parseOptions,
  type WorkOptions,
  type WorkSettings,
  workOptions,
} from "./options.ts";
import { Sender } from "./sender.ts";
import { within } from "./timing.ts";
import { flattenError } from "./values/errors.ts";
import { Serializer } from "./values/serializer.ts";
import { Crew } from "./worker/crew.ts";
import type { Environment, Route } from "./worker/execution.ts";
import { Slots } from "./worker/slots.ts";
import {
  type Share,
  Shift,
  type StopOptions,
  type Stopped,
  type Supply,
  stopOptions,
  type Worker,
} from "./worker/worker.ts";

/** What `health()` gives, for a readiness probe. */
export interface Health {
  /** The server answers, and so does the heartbeat of each of this engine's workers. */
  readonly ok: boolean;
  readonly problems: readonly string[];
  /** How many workers this engine is running. */
  readonly workers: number;
  /** Names that have work waiting and no live worker, as this engine's workers last saw. */
  readonly unhandled: readonly string[];
}

/** The ways in which one kind of engine differs from the others. */
export interface Traits {
  readonly kind: Kind;
  readonly onAbort: AttemptRules["onAbort"];
  /** The keys that it adds to ctx. */
  readonly ctxKeys: readonly string[];
  readonly concurrency: number;
  /** If its workers take more than the usual. */
  readonly workOptions?: z.ZodType<WorkSettings>;
}

export interface Registration {
  readonly name: string;
  readonly queue: string;
  readonly input: Schema | undefined;
  readonly output: Schema | undefined;
  readonly handler: unknown;
  readonly settings: HandlerSettings;
  /** The handler takes batches, and so goes without `context` and per-attempt middleware. */
  readonly batched: boolean;
}

const PING_DEADLINE = 2000;
/** What sends that are still in flight get once the workers have stopped, if `close()` has no time left. */
const FLUSH_TIME = 250;

const timeLeft = (end: number) => Math.max(FLUSH_TIME, end - performance.now());

/** What every engine has: plugins, workers, health and shutdown. `C` is the ctx of its middleware. */
export abstract class Engine<C extends Ctx> implements EngineInfo, AsyncDisposable {
  readonly kind: Kind;
  readonly logger: Logger;
  protected readonly limits: Limits;
  protected readonly serializer: Serializer;
  protected readonly courier: Courier;
  protected readonly sender: Sender;
  readonly #concurrency: number;
  readonly #workOptions: z.ZodType<WorkSettings>;
  readonly #environment: Environment;
  readonly #reserved = new Set<string>();
  readonly #plugins: Plugin[] = [];
  /** Each route, with the plugins that are its own. */
  readonly #routes = new Map<Route, { readonly own: readonly Plugin[]; readonly batched: boolean }>();
  /** For each name that is handled in batches, the plugins that need no further warning. */
  readonly #reported = new Map<string, readonly Plugin[]>();
  readonly #supplies: Supply[] = [];
  readonly #shifts = new Set<Shift>();
  #closing: Promise<Stopped> | undefined;

  protected constructor({ kind, onAbort, ctxKeys, concurrency, workOptions: own }: Traits, settings: EngineSettings) {
    this.kind = kind;
    this.logger = settings.logger ?? consoleLogger;
    this.limits = settings.limits;
    this.serializer = new Serializer(settings.codec, settings.limits);
    this.courier = new Courier(settings.deadline);
    this.sender = new Sender(this.serializer, settings);
    this.#concurrency = concurrency;
    this.#workOptions = own ?? workOptions;
    const rules = { onAbort, reserved: this.#reserved, context: settings.context };
    this.#environment = { kind, logger: this.logger, serializer: this.serializer, rules };
    this.reserve([...BUILT_IN_KEYS, ...ctxKeys]);
  }

  /** Calls `fn` before every send. It may change the send, and a throw refuses it. */
  onEnqueue(fn: (send: Send) => unknown): this {
    this.install(onEnqueue(fn));
    return this;
  }

  /** Calls `fn` after each failed attempt. */
  onError(fn: (failure: Failure<C>) => unknown): this {
    this.install({ onError: fn });
    return this;
  }

  /** Starts a worker, and resolves once it is running. */
  async work(options?: WorkOptions): Promise<Worker> {
    return Engine.workAll([this], options);
  }

  /** Works until nothing is due. Work that is delayed, backing off or suspended is left as it is. */
  async drain(options?: WorkOptions): Promise<void> {
    await Engine.drainAll([this], options);
  }

  /** Never throws, and answers within 2 s. */
  async health(): Promise<Health> {
    const shifts = [...this.#shifts];
    const problems = shifts.flatMap((shift) => shift.problems);
    try {
      this.#assertOpen();
      await within(PING_DEADLINE, this.ping(), () =>
        problems.unshift(`The server did not answer within ${PING_DEADLINE} ms`),
      );
    } catch (error) {
      problems.unshift(error);
    }
    return {
      ok: problems.length === 0,
      problems: [...new Set(problems.map((problem) => flattenError(problem).message))],
      workers: shifts.length,
      unhandled: [...new Set(shifts.flatMap((shift) => shift.unhandled))],
    };
  }

  /** Stops the workers, lets sends in flight finish, and closes the connections that this engine opened. */
  close(options?: StopOptions): Promise<Stopped> {
    return Engine.closeAll([this], options);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  /** Starts one worker for several engines, whose work shares its slots by weight. */
  static async workTogether<C extends Ctx>(
    members: ReadonlyArray<{ engine: Engine<C>; weight: number }>,
    options: WorkOptions | undefined,
    where: string,
  ): Promise<Worker> {
    const { concurrency, prefetch } = parseOptions(workOptions, options, where);
    const slots = new Slots(concurrency ?? Math.max(...members.map(({ engine }) => engine.#concurrency)), prefetch);
    return Crew.of(
      members.map(({ engine, weight }) => engine.#startShift(options, where, [engine], { slots, weight })),
    );
  }

  /** Starts a worker on each engine, with slots of its own. If one cannot start, none runs. */
  static workAll(engines: readonly Engine<Ctx>[], options: WorkOptions | undefined, where = "work()"): Promise<Crew> {
    return Crew.of(engines.map((engine) => engine.#startShift(options, where, engines)));
  }

  /** Works until none of the engines has anything due. */
  static async drainAll(engines: readonly Engine<Ctx>[], options: WorkOptions | undefined): Promise<void> {
    await using crew = await Engine.workAll(engines, options, "drain()");
    await Engine.settleAll(engines, crew);
  }

  /** Resolves once `crew`, by default every worker that the engines are running, finds nothing due. */
  static settleAll(
    engines: readonly Engine<Ctx>[],
    crew = new Crew(engines.flatMap((engine) => [...engine.#shifts])),
  ): Promise<void> {
    return crew.drained(() => Promise.all(engines.map((engine) => engine.catchUp())));
  }

  /** For tests: swaps a handler, and keeps its options and middleware. Gives false if the name has none. */
  static replaceHandler(engine: Engine<Ctx>, name: string, handler: Route["handler"]): boolean {
    const route = [...engine.#routes.keys()].find((each) => each.name === name);
    if (route) Object.assign(route, { handler });
    return route !== undefined;
  }

  /** Closes the engines by one deadline. Handlers that are finishing may still send, so each waits for all workers. */
  static async closeAll(engines: readonly Engine<Ctx>[], options: StopOptions | undefined): Promise<Stopped> {
    const { timeout } = parseOptions(stopOptions, options, "close()");
    const end = performance.now() + timeout;
    const open = engines.filter((engine) => !engine.#closing);
    const flushed = () => Promise.allSettled(open.map((engine) => engine.flush()));
    const stopping = new Crew(open.flatMap((engine) => [...engine.#shifts]))
      .stop({ timeout })
      .finally(() => within(Math.min(PING_DEADLINE, timeLeft(end)), flushed(), () => {}));
    for (const engine of open) engine.#closing = stopping.finally(() => engine.#disconnectBy(end));
    const reports = new Set(await Promise.all(engines.map((engine) => engine.#closing as Promise<Stopped>)));
    return { abandoned: [...reports].flatMap((report) => report.abandoned) };
  }

  protected get working(): boolean {
    return this.#shifts.size > 0;
  }

  /** Makes due what a drain should find, besides what was sent. */
  protected async catchUp(): Promise<void> {}

  /** Hands on what is still owed to other engines, before any of them disconnects. */
  protected async flush(): Promise<void> {}

  protected abstract ping(): Promise<unknown>;
  protected abstract disconnect(): Promise<void>;

  /** Keeps `context` and middleware from replacing these keys of ctx. */
  protected reserve(keys: readonly string[]): void {
    const clash = keys.find((key) => Object.hasOwn(this.#environment.rules.context ?? {}, key));
    if (clash) throw new UsageError(`context cannot replace the built-in ctx.${clash}. Use another key`);
    for (const key of keys) this.#reserved.add(key);
  }

  protected install(extension: unknown): void {
    const plugin = this.#attach(extension);
    if (this.working)
      for (const [route, { batched }] of this.#routes) if (batched) this.#reportSkipped(route.name, [plugin]);
    this.#plugins.push(plugin);
    this.sender.hooks = hooksOf(this.#plugins);
    for (const [route, { own, batched }] of this.#routes) route.hooks = this.#hooksFor(own, batched);
    this.#refresh();
  }

  protected addRoute({ name, queue, input, output, handler, settings, batched }: Registration): Route {
    checkName("A name", name, this.limits.name);
    if (typeof handler !== "function") throw new UsageError(`The handler of "${name}" must be a function`);
    const { middleware, attempts, backoff, timeout } = settings;
    const own = middleware.map((extension) => this.#attach(extension));
    if (batched && this.working) this.#reportSkipped(name, [...this.#plugins, ...own]);
    const [policy, hooks] = [{ attempts, backoff, timeout }, this.#hooksFor(own, batched)];
    const shared = this.#environment;
    const route = {
      environment: batched ? { ...shared, rules: { ...shared.rules, context: undefined } } : shared,
      name,
      queue,
      input,
      output,
      policy,
      hooks,
      handler: handler as Route["handler"],
    };
    this.#routes.set(route, { own, batched });
    this.sender.learn(name, input);
    this.#refresh();
    return route;
  }

  protected addSupply(supply: Supply): void {
    this.#supplies.push(supply);
    this.#refresh();
  }

  #hooksFor(own: readonly Plugin[], batched: boolean): Hooks {
    const hooks = hooksOf([...this.#plugins, ...own]);
    return batched ? { ...hooks, aroundAttempt: [] } : hooks;
  }

  /** Warns once of each, and throws every time if one of them is required. */
  #reportSkipped(name: string, plugins: readonly Plugin[]): void {
    const reported = this.#reported.get(name) ?? [];
    const skipped = skippedByBatches(plugins.filter((plugin) => !reported.includes(plugin)));
    if (skipped.length === 0) return;
    this.#reported.set(name, [...reported, ...plugins]);
    this.logger.warn({ skipped }, `"${name}" is handled in batches, which this middleware does not wrap`);
  }

  #attach(extension: unknown): Plugin {
    const plugin = toPlugin(extension);
    plugin.attach?.(this);
    return plugin;
  }

  #refresh(): void {
    for (const shift of this.#shifts) shift.refresh();
  }

  #assertOpen(): void {
    if (this.#closing) throw new UsageError("The engine is closed");
  }

  async #startShift(
    options: WorkOptions | undefined,
    where: string,
    company: readonly Engine<Ctx>[],
    share?: Share,
  ): Promise<Shift> {
    const settings = parseOptions(this.#workOptions, options, where);
    this.#assertOpen();
    for (const [{ name }, { own, batched }] of this.#routes)
      if (batched) this.#reportSkipped(name, [...this.#plugins, ...own]);
    const plugins = () => [...this.#plugins, ...[...this.#routes.values()].flatMap(({ own }) => own)];
    const employer = { logger: this.logger, concurrency: this.#concurrency, supplies: this.#supplies, plugins };
    const shift: Shift = new Shift(employer, settings, share, () => this.#shifts.delete(shift));
    if (company[0] === this && company.every((engine) => engine.#routes.size === 0))
      this.logger.warn(`${where} was called before any handler was registered`);
    this.#shifts.add(shift);
    await shift.start();
    return shift;
  }

  async #disconnectBy(end: number): Promise<void> {
    await within(timeLeft(end), this.sender.close(), () => {});
    this.courier.close();
    await this.disconnect();
  }
}
