import type { Headers, PublishCommand } from "@scallion/kernel";
import type { MaybePromise, Transport } from "@scallion/kernel/engine";
import {
  checkContract,
  checkName,
  envelopeFor,
  isEmpty,
  parseOptions,
  type Sender,
  type Serializer,
  TOKEN_TTL,
  type Via,
} from "@scallion/runtime";
import type { Stream } from "./contract.ts";
import { toFields } from "./entry.ts";
import { toParcel } from "./inlet.ts";
import { type BrokerSettings, messageOptions, type PublishSettings, trimOptions } from "./options.ts";
import type { BrokerStore, NewEntry } from "./store.ts";

/** A message that the server has. */
export interface Published {
  /** The id of its stream entry. A delayed message gets another when it is added. */
  readonly id: string;
  readonly stream: string;
  /** The publish added nothing, and this is the message that already had its `id`. */
  readonly duplicate: boolean;
}

export class Command implements PublishCommand {
  readonly kind = "message";
  id: string | undefined;
  stream: string;
  body: unknown;
  headers: Headers;
  metadata: unknown;
  maxlen: number | undefined;
  approximate: boolean;
  options: Record<string, unknown>;
  readonly #contract: Stream;
  readonly #token: string | undefined;

  /** With a `token`, a repeat of the publish adds no second entry. */
  constructor(
    stream: Stream,
    body: unknown,
    { id, maxlen, approximate = true, headers, metadata, ...options }: PublishSettings,
    token?: string,
  ) {
    checkContract(stream, "stream", "defineStream");
    this.#contract = stream;
    this.#token = token;
    this.id = id;
    this.stream = stream.name;
    this.body = body;
    ({ headers: this.headers, metadata: this.metadata } = envelopeFor({ headers, metadata }));
    this.maxlen = maxlen;
    this.approximate = approximate;
    this.options = options;
  }

  get name(): string {
    return this.stream;
  }

  set name(name: string) {
    this.stream = name;
  }

  get input(): unknown {
    return this.body;
  }

  set input(input: unknown) {
    this.body = input;
  }

  static originOf(command: Command): { contract: Stream; token: string | undefined } {
    return { contract: command.#contract, token: command.#token };
  }
}

/** The way in for messages: from a call, through the send hooks, to an entry. */
export class Publisher {
  /** Each contract that this broker has met, for a stream that is known only by its name. */
  readonly contracts = new Map<string, Stream>();
  readonly #store: BrokerStore;
  readonly #sender: Sender;
  readonly #serializer: Serializer;
  readonly #settings: BrokerSettings;

  readonly #transport = {
    prepare: (command: Command) => this.#prepare(command),
    write: ([stream, entry]: [Stream, NewEntry]): Promise<Published> =>
      this.#store.append(stream, entry).then(({ id, duplicate }) => ({ id, stream: stream.name, duplicate })),
  };

  constructor(store: BrokerStore, sender: Sender, serializer: Serializer, settings: BrokerSettings) {
    this.#store = store;
    this.#sender = sender;
    this.#serializer = serializer;
    this.#settings = settings;
  }

  publish(command: Command, via?: Via): Promise<Published> {
    return this.#sender.send(command, this.#through(via));
  }

  publishMany(commands: readonly Command[], via?: Via): Promise<Published[]> {
    return this.#sender.sendMany(commands, this.#through(via));
  }

  retire({ stream, id }: Published, token: string): Promise<void> {
    return this.#store.retire(this.#contractOf(stream), id, token).catch(() => {});
  }

  #through(via: Via | undefined): Transport<Command, [Stream, NewEntry], Published> {
    if (!via) return this.#transport;
    const write = async ([stream, entry]: [Stream, NewEntry]): Promise<Published> => {
      const parcel = toParcel(stream, entry);
      return { id: (await via(parcel)) ?? parcel.id, stream: stream.name, duplicate: false };
    };
    return { ...this.#transport, write };
  }

  #contractOf(name: string): Stream {
    return this.contracts.get(name) ?? { kind: "stream", name };
  }

  #prepare(command: Command): MaybePromise<[Stream, NewEntry]> {
    const { contract, token: resultToken } = Command.originOf(command);
    const { limits, dedupeWindow } = this.#settings;
    this.contracts.set(contract.name, contract);
    const stream = this.#contractOf(command.stream);
    return this.#sender.pack(command, { name: stream.name, schema: stream.body }, (body): [Stream, NewEntry] => {
      const { id, input, headers, metadata, options } = command;
      const { maxlen, approximate } =
        command.maxlen === undefined ? {} : parseOptions(trimOptions, command, `"${stream.name}"`);
      const { key, delay, runAt } = isEmpty(options) ? {} : parseOptions(messageOptions, options, `"${stream.name}"`);
      if (key !== undefined) checkName("A key", key, limits.name);
      if (id !== undefined) checkName("An id", id, limits.name);
      const fields = toFields({ input, body, key, headers, metadata }, stream.codec, this.#serializer, stream.name);
      const [token, tokenTtl] =
        id === undefined ? [resultToken, resultToken && TOKEN_TTL.guarding] : [`id ${id}`, dedupeWindow];
      const by = key ?? token;
      const route = by === undefined ? undefined : { by, keyed: key !== undefined };
      return [
        stream,
        { fields, route, maxlen, approximate, token, tokenTtl: tokenTtl || undefined, delay, runAt: runAt?.getTime() },
      ];
    });
  }
}
