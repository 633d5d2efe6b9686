import { type Extension, UsageError } from "@scallion/kernel";
import type { InOrder, Listed, With, WithAll } from "@scallion/kernel/engine";
import { Link, redisEngineOptions } from "@scallion/redis";
import { checkContract, checkName, DeadLetters, Engine, parseOptions } from "@scallion/runtime";
import type { z } from "zod";
import type { Stream } from "./contract.ts";
import { Delivery, MESSAGE_KEYS, type MessageCtx } from "./delivery.ts";
import {
  type BrokerOptions,
  type PublishOptions,
  publishOptions,
  type SubscribeOptions,
  subscribeOptions,
} from "./options.ts";
import { DEFAULT_PUBLISH, type Published, Publisher } from "./publisher.ts";
import { RedisBrokerStore } from "./redis/store.ts";
import type { BrokerStore, GroupStats, Message } from "./store.ts";

/** With nowhere to publish it, a handler may return anything. */
type Returned<Result> = unknown extends Result
  ? unknown
  : Result | null | undefined | Promise<Result | null | undefined>;

/** A message broker. `Added` is what its `context` and middleware add to ctx. */
export class Broker<Added = object, Metadata = unknown> extends Engine<MessageCtx<unknown, Metadata> & Added> {
  readonly deadLetters: DeadLetters;
  readonly #store: BrokerStore;
  readonly #publisher: Publisher;
  readonly #subscribed = new Set<string>();

  constructor(settings: z.output<typeof redisEngineOptions>) {
    super({ kind: "message", onAbort: "reject", ctxKeys: MESSAGE_KEYS, concurrency: 1 }, settings);
    this.#store = new RedisBrokerStore(new Link(settings.redis, this.courier, this.logger), settings.prefix);
    this.#publisher = new Publisher(this.#store, this.sender, this.serializer);
    this.deadLetters = new DeadLetters((stream) => this.#store.shelves(stream), this.serializer, this.sender);
    for (const extension of settings.middleware) this.install(extension);
  }

  /** Adds a middleware or plugin around every handler, and gives this same broker with a wider type. */
  use<M extends Extension<MessageCtx<unknown, Metadata> & Added>>(extension: M): Broker<With<Added, M>, Metadata> {
    this.install(extension);
    return this as never;
  }

  /** A group that is new starts at the stream's oldest entry. */
  subscribe<Body, const List extends readonly Listed<MessageCtx<Body, Metadata> & Added>[], Result = unknown>(
    stream: Stream<unknown, Body>,
    handler: (body: Body, ctx: MessageCtx<Body, Metadata> & WithAll<Added, List>) => NoInfer<Returned<Result>>,
    options: SubscribeOptions<Result, List & InOrder<MessageCtx<Body, Metadata> & Added, List>>,
  ): this {
    checkContract(stream, "stream", "defineStream");
    const { name } = stream;
    const { group, concurrency, publishTo, ...settings } = parseOptions(
      subscribeOptions,
      options,
      `subscribe("${name}")`,
    );
    checkName("A group's name", group, this.limits.name);
    const pair = `${name}\0${group}`;
    if (this.#subscribed.has(pair)) throw new UsageError(`The group "${group}" is already subscribed to "${name}"`);
    const route = this.addRoute({
      name,
      queue: name,
      input: stream.body,
      output: undefined,
      handler,
      settings,
      batched: false,
    });
    const subscription = { route, group, publishTo, publisher: this.#publisher };
    this.#subscribed.add(pair);
    this.addSupply({
      slots: (workers) => concurrency ?? workers,
      open: (work) => {
        const source = this.#store.consumer(name, group, work);
        return { source, begin: (message) => new Delivery(message as Message, subscription, source) };
      },
    });
    return this;
  }

  /** Resolves once the server has the message. */
  async publish<Body>(
    stream: Stream<Body, unknown>,
    body: NoInfer<Body>,
    options?: PublishOptions<Metadata>,
  ): Promise<Published> {
    const [published] = await this.#publish(stream, [body], options, "publish()");
    return published as Published;
  }

  /** Publishes each body, in order. If one is refused by a hook or the schema, none is sent. */
  async publishMany<Body>(
    stream: Stream<Body, unknown>,
    bodies: readonly NoInfer<Body>[],
    options?: PublishOptions<Metadata>,
  ): Promise<Published[]> {
    return this.#publish(stream, bodies, options, "publishMany()");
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

  #publish(stream: Stream, bodies: readonly unknown[], options: unknown, where: string): Promise<Published[]> {
    checkContract(stream, "stream", "defineStream");
    return this.#publisher.publish(
      stream,
      bodies,
      options === undefined ? DEFAULT_PUBLISH : parseOptions(publishOptions, options, where),
    );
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
  return new Broker(parseOptions(redisEngineOptions, options, "createBroker()"));
}
