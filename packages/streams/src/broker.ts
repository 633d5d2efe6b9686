import { type Extension, type Plugin, UsageError } from "@scallion/kernel";
import { type InOrder, type Listed, orRejection, type With, type WithAll } from "@scallion/kernel/engine";
import {
  type BatchHandler,
  type BatchOptions,
  batchSupply,
  checkContract,
  checkName,
  DeadLetters,
  type Diverted,
  Engine,
  type Inlet,
  mixedItems,
  type Page,
  parseOptions,
  via,
} from "@scallion/runtime";
import type { Stream } from "./contract.ts";
import { shelfOf } from "./dead-letters.ts";
import { MESSAGE_KEYS, type MessageCtx } from "./execution.ts";
import { Group } from "./group.ts";
import { inletOf } from "./inlet.ts";
import { openStore } from "./open-store.ts";
import {
  type BrokerOptions,
  type BrokerSettings,
  brokerOptions,
  publishManyOptions,
  publishOptions,
  type SubscribeOptions,
  type SubscribeSettings,
  subscribeBatchOptions,
  subscribeOptions,
} from "./options.ts";
import { Command, Publisher } from "./publisher.ts";
import {
  type BrowseOptions,
  browse,
  type MessageInfo,
  type Reader,
  type TailOptions,
  type TrackedMessage,
  tail,
  track,
} from "./reading.ts";
import type { BrokerSends } from "./sends.ts";
import type { GroupActivity } from "./standings.ts";
import type { BrokerStore, GroupStats } from "./store.ts";
import { plan } from "./subscribing.ts";

/** With nowhere to publish it, a handler may return anything. */
export type Publishable<Result> = unknown extends Result ? unknown : Result | null | undefined;

const oneOptions = publishOptions.extend({ via });
const manyOptions = publishManyOptions.extend({ via });

/** A message broker. `Added` is what its `context` and middleware add to ctx. */
export class Broker<Added = object, Metadata = unknown> extends Engine<MessageCtx<unknown, Metadata> & Added> {
  readonly deadLetters: DeadLetters;
  /** Stores the sends that `via` took elsewhere. */
  readonly inlet: Inlet;
  readonly #settings: BrokerSettings;
  readonly #store: BrokerStore;
  readonly #publisher: Publisher;
  readonly #subscribed = new Set<string>();

  constructor(settings: BrokerSettings) {
    super({ kind: "message", onAbort: "reject", ctxKeys: MESSAGE_KEYS, concurrency: 1 }, settings);
    const store = openStore(settings, this.courier, this.logger);
    const shelves = async (stream: string | undefined) =>
      (await store.letters(stream)).map((letters) => shelfOf(letters, this.#readerOf(letters.stream)));
    this.#settings = settings;
    this.#store = store;
    this.inlet = inletOf(JSON.stringify(["streams", settings.prefix]), store);
    this.#publisher = new Publisher(store, this.sender, this.serializer, settings);
    this.deadLetters = new DeadLetters(shelves, this.serializer, this.sender);
    for (const extension of settings.middleware) this.install(extension);
  }

  /** Adds a middleware or plugin around every handler, and gives this same broker with a wider type. */
  use<M extends Extension<MessageCtx<unknown, Metadata> & Added>>(extension: M): Broker<With<Added, M>, Metadata> {
    this.install(extension);
    return this as never;
  }

  /** Registers the handler of one group, or of a broadcast. It runs under `work()` and `drain()`. */
  subscribe<Body, const List extends readonly Listed<MessageCtx<Body, Metadata> & Added>[], Result = unknown>(
    stream: Stream<unknown, Body>,
    handler: (
      body: Body,
      ctx: MessageCtx<Body, Metadata> & WithAll<Added, List>,
    ) => NoInfer<Publishable<Result> | Promise<Publishable<Result>>>,
    options: SubscribeOptions<Result, List & InOrder<MessageCtx<Body, Metadata> & Added, List>>,
  ): this {
    const settings = parseOptions(subscribeOptions, options, `subscribe("${stream?.name}")`);
    const { route, open } = this.#subscribe(stream, handler, settings, false);
    this.addSupply({ slots: (workers) => settings.concurrency ?? workers, open: (work) => open(route, work) });
    return this;
  }

  /** Hands messages over several at a time. A batch gets neither `context` nor per-attempt middleware. */
  subscribeBatch<Body, Result = unknown>(
    stream: Stream<unknown, Body>,
    handler: BatchHandler<Body, NoInfer<Publishable<Result>>>,
    options: SubscribeOptions<Result, readonly Plugin[]> & BatchOptions,
  ): this {
    const settings = parseOptions(subscribeBatchOptions, options, `subscribeBatch("${stream?.name}")`);
    const { route, open } = this.#subscribe(stream, handler, settings, true);
    this.addSupply(batchSupply(route, settings, open, settings.concurrency));
    return this;
  }

  /** Resolves once the server has the message. */
  readonly publish: BrokerSends<Metadata, Diverted>["publish"] = (stream, body, options) =>
    orRejection(() => {
      const { via, ...settings } = options === undefined ? {} : parseOptions(oneOptions, options, "publish()");
      return this.#publisher.publish(new Command(stream, body, settings), via);
    });

  /** Publishes each body, or each item of a list. If one is refused by a hook or the schema, none is sent. */
  readonly publishMany: BrokerSends<Metadata, Diverted>["publishMany"] = async (
    first: unknown,
    second?: unknown,
    third?: unknown,
  ) => {
    const { via, ...settings } = parseOptions(manyOptions, Array.isArray(first) ? second : third, "publishMany()");
    if (Array.isArray(first)) {
      const items = mixedItems(first, ["stream", "body"], publishOptions, "publishMany()");
      return this.#publisher.publishMany(
        items.map(([stream, body, own]) => new Command(stream as Stream, body, { ...settings, ...own })),
        via,
      );
    }
    if (!Array.isArray(second)) throw new UsageError("publishMany() takes an array of bodies");
    return this.#publisher.publishMany(
      Array.from(second, (body) => new Command(first as Stream, body, settings)),
      via,
    );
  };

  /** A handle on a consumer group. */
  group(stream: Stream | string, name: string): Group {
    checkName("A group's name", name);
    return new Group(this.#store, this.#readerOf(stream).name, name);
  }

  /** A page of a stream's messages, whatever any group has done with them. */
  async browse(stream: Stream | string, options?: BrowseOptions): Promise<Page<MessageInfo>> {
    return browse(this.#store, this.#readerOf(stream), options);
  }

  /** The latest messages of a stream, and then each new one. It consumes nothing. */
  tail(stream: Stream | string, options?: TailOptions): AsyncIterable<MessageInfo> {
    return tail(this.#store, this.#readerOf(stream), options);
  }

  /** One message, and what each group has done with it. It throws `NotFoundError` if nothing is left of it. */
  async message(stream: Stream | string, id: string): Promise<TrackedMessage> {
    checkName("An id", id);
    return track(this.#store, this.#readerOf(stream), id);
  }

  /** For each group, totals that only grow, and its live workers. */
  activity(): Promise<GroupActivity[]> {
    return this.#store.standings.activity();
  }

  /** One row for each group of each stream. */
  stats(): Promise<GroupStats[]> {
    return this.#store.stats();
  }

  protected ping(): Promise<unknown> {
    return this.#store.ping();
  }

  protected async disconnect(): Promise<void> {
    this.#store.close();
  }

  #readerOf(stream: Stream | string): Reader {
    if (typeof stream === "string") checkName("A stream's name", stream);
    else checkContract(stream, "stream", "defineStream");
    const { name, codec } =
      typeof stream === "string"
        ? (this.#publisher.contracts.get(stream) ?? { name: stream, codec: undefined })
        : stream;
    return { name, codec, serializer: this.serializer };
  }

  #subscribe(stream: Stream, handler: unknown, settings: SubscribeSettings, batched: boolean) {
    checkContract(stream, "stream", "defineStream");
    const { name } = stream;
    const open = plan(stream, settings, { store: this.#store, publisher: this.#publisher, settings: this.#settings });
    const pair = `${name}\0${settings.group}`;
    if (!settings.broadcast && this.#subscribed.has(pair))
      throw new UsageError(`The group "${settings.group}" is already subscribed to "${name}"`);
    const route = this.addRoute({
      name,
      queue: name,
      input: stream.body,
      output: undefined,
      handler,
      settings,
      batched,
    });
    if (!settings.broadcast) this.#subscribed.add(pair);
    this.#publisher.contracts.set(name, stream);
    return { route, open };
  }
}

/** Makes a broker. It connects on first use. */
export function createBroker<
  Context extends object = object,
  Metadata = unknown,
  const List extends readonly Listed<MessageCtx<unknown, Metadata> & Context>[] = readonly Listed<
    MessageCtx<unknown, Metadata> & Context
  >[],
>(
  options: BrokerOptions<Context, Metadata, List & InOrder<MessageCtx<unknown, Metadata> & Context, List>>,
): Broker<WithAll<Context, List>, Metadata> {
  return new Broker(parseOptions(brokerOptions, options, "createBroker()"));
}
