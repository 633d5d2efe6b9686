import { type Headers, type PublishCommand, UsageError } from "@scallion/kernel";
import { envelopeFor, parseOptions, type Sender, type Serializer } from "@scallion/runtime";
import type { Stream } from "./contract.ts";
import { toFields } from "./entry.ts";
import { type PublishSettings, trimOptions } from "./options.ts";
import type { BrokerStore, NewEntry } from "./store.ts";

/** A message that the server has. */
export interface Published {
  /** The id of its stream entry. */
  readonly id: string;
  readonly stream: string;
}

export const DEFAULT_PUBLISH: PublishSettings = { approximate: true };

class Command implements PublishCommand {
  readonly kind = "message";
  id: string | undefined = undefined;
  stream: string;
  body: unknown;
  headers: Headers;
  metadata: unknown;
  maxlen: number | undefined;
  approximate: boolean;
  options: Record<string, unknown> = {};

  constructor(stream: string, body: unknown, settings: PublishSettings) {
    this.stream = stream;
    this.body = body;
    ({ headers: this.headers, metadata: this.metadata } = envelopeFor(settings));
    this.maxlen = settings.maxlen;
    this.approximate = settings.approximate;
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
}

/** The way in for messages: from a call, through the send hooks, to an entry. */
export class Publisher {
  readonly #store: BrokerStore;
  readonly #sender: Sender;
  readonly #serializer: Serializer;

  constructor(store: BrokerStore, sender: Sender, serializer: Serializer) {
    this.#store = store;
    this.#sender = sender;
    this.#serializer = serializer;
  }

  /** With a `token`, a repeat of the publish adds no second entry. */
  publish(stream: Stream, bodies: readonly unknown[], settings: PublishSettings, token?: string): Promise<Published[]> {
    if (!Array.isArray(bodies)) throw new UsageError("Expected an array of bodies");
    const contract = { name: stream.name, schema: stream.body };
    const commands = Array.from(bodies, (body) => new Command(stream.name, body, settings));
    return this.#sender.send(commands, {
      prepare: (command) =>
        this.#sender.pack(command, contract, (body): [string, NewEntry] => {
          const untouched = command.maxlen === settings.maxlen && command.approximate === settings.approximate;
          const { maxlen, approximate } = untouched
            ? settings
            : parseOptions(trimOptions, command, `"${command.stream}"`);
          const fields = toFields(body, command, this.#serializer, `the headers of "${command.stream}"`);
          return [command.stream, { fields, maxlen, approximate, token }];
        }),
      write: async ([name, entry]) => ({ id: await this.#store.append(name, entry), stream: name }),
    });
  }

  retire({ stream }: Published, token: string): Promise<void> {
    return this.#store.retire(stream, token).catch(() => {});
  }
}
