import type { Cluster, Redis } from "ioredis";
import { type Client, guardRedirections, PASSING, reconnectDelay } from "./client.ts";

/** Called with each message, and with none on each (re)subscription, when messages may have been missed. */
export type Listener = (message?: string) => void;

/** The dedicated connection: it carries notifications, and its being there is a worker's sign of life. */
export class Subscriber {
  readonly #template: Client;
  readonly #channels = new Map<string, Set<Listener>>();
  #client: Client | undefined;
  #refused = false;
  #nodesLost = 0;

  constructor(template: Client) {
    this.#template = template;
  }

  /** Undefined while it is down. A Cluster client stays "ready" for as long as any node answers, so its losses count. */
  get era(): number | undefined {
    return this.#client?.status === "ready" ? this.#nodesLost : undefined;
  }

  /** Resolves once the server has answered: with its reason, if it refused. */
  subscribe(channel: string, listener: Listener): Promise<string | undefined> {
    this.#channels.set(channel, (this.#channels.get(channel) ?? new Set()).add(listener));
    this.#client ??= this.#connect();
    return this.#join(channel);
  }

  unsubscribe(channel: string, listener: Listener): void {
    const listeners = this.#channels.get(channel);
    listeners?.delete(listener);
    if (listeners?.size !== 0) return;
    this.#channels.delete(channel);
    this.#client?.sunsubscribe(channel).catch(() => {});
  }

  /** Replaces a connection that looks fine from here, although the server no longer sees it. */
  reconnect(): void {
    // With no timeout, a handshake that the network has swallowed would wait for ever.
    const looksFine = this.#client?.status === "ready" || this.#client?.status === "connect";
    if (looksFine && !this.#refused) this.#client?.disconnect(true);
  }

  close(): void {
    this.#client?.disconnect();
  }

  #connect(): Client {
    const own = {
      retryStrategy: reconnectDelay,
      autoResubscribe: false,
      maxRetriesPerRequest: 0,
      disconnectTimeout: 100,
    };
    // No timeouts: after a blocked event loop one would fire, and closing this socket means death.
    const patient = {
      socketTimeout: undefined,
      commandTimeout: undefined,
      lazyConnect: false,
      enableOfflineQueue: true,
    };
    const client = this.#template.isCluster
      ? (this.#template as Cluster).duplicate([], { shardedSubscribers: true })
      : (this.#template as Redis).duplicate({ ...own, ...patient });
    guardRedirections(client);
    // The command connection meets the same errors, and has a caller to tell.
    client.on("error", () => {});
    client.on("-node", () => this.#nodesLost++);
    client.on("ready", () => {
      for (const channel of this.#channels.keys()) void this.#join(channel);
    });
    client.on("smessage", (channel: string, message: string) => this.#tell(channel, message));
    return client;
  }

  async #join(channel: string): Promise<string | undefined> {
    try {
      await this.#client?.ssubscribe(channel);
      this.#tell(channel);
    } catch (error) {
      const { name, message } = error as Error;
      if (name !== "ReplyError" || PASSING.test(message)) return undefined;
      this.#refused = true;
      return message;
    }
    return undefined;
  }

  #tell(channel: string, message?: string): void {
    for (const listener of this.#channels.get(channel) ?? []) listener(message);
  }
}
