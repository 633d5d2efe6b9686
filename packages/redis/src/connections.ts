import { once } from "node:events";
import { detached } from "@scallion/runtime";
import { type Client, createClient, guardRedirections } from "./client.ts";
import { Subscriber } from "./subscriber.ts";

/** The two connections to one Redis that all of a process's engines share: for commands, and for notifications. */
export class Connections {
  static readonly #open = new Map<unknown, Connections>();

  readonly client: Client;
  readonly subscriber: Subscriber;
  /** Why the socket last failed. ioredis tells the commands only that it gave up on them. */
  socketError: Error | undefined;
  readonly #key: string | Client;
  readonly #unguard: () => void;
  #users = 0;
  #connecting: Promise<unknown> | undefined;

  private constructor(key: string | Client, client: Client) {
    this.#key = key;
    this.client = client;
    this.subscriber = new Subscriber(client);
    this.#unguard = guardRedirections(client);
    if (client === key) return;
    client.on("error", (error: Error) => {
      this.socketError = error;
    });
    client.on("ready", () => {
      this.socketError = undefined;
    });
  }

  static acquire(redis: string | Client, deadline: number): Connections {
    const key = typeof redis === "string" ? `${deadline} ${redis}` : redis;
    const connections =
      Connections.#open.get(key) ??
      new Connections(key, typeof redis === "string" ? detached(() => createClient(redis, deadline)) : redis);
    Connections.#open.set(key, connections);
    connections.#users++;
    return connections;
  }

  /**
   * If a client of ours is not ready, resolves once it is or rejects at its next failure. A Cluster or Sentinel client
   * would otherwise keep commands for as long as it keeps trying.
   */
  get connecting(): Promise<unknown> | undefined {
    const { client } = this;
    if (client === this.#key || client.status === "ready") return undefined;
    if (client.status === "wait") detached(() => client.connect().catch(() => {}));
    this.#connecting ??= once(client, "ready").finally(() => {
      this.#connecting = undefined;
    });
    return this.#connecting;
  }

  /** The last user closes them, but never a client that someone else made. */
  release(): void {
    if (--this.#users > 0) return;
    Connections.#open.delete(this.#key);
    this.#unguard();
    this.subscriber.close();
    if (this.client !== this.#key) this.client.disconnect();
  }
}
