import { type Logger, StoreError, UsageError } from "@scallion/kernel";
import { type Call, type Courier, detached, Interruption } from "@scallion/runtime";
import { Redis } from "ioredis";
import type { Client } from "./options.ts";
import type { Script } from "./script.ts";
import { reconnectDelay, Subscriber } from "./subscriber.ts";

/** Replies that a server gives while it is starting, failing over or moving a slot. */
const PASSING = /\b(LOADING|READONLY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|BUSY|MOVED|ASK|NOREPLICAS)\b/;
/** How long past the deadline a reply is kept for a resend. */
const RECEIPT_MARGIN = 10 * 60_000;

type ScriptCommand = (keyCount: number, args: readonly string[]) => Promise<string>;

/** An engine's two connections to Redis: one for commands and, once something listens, one for notifications. */
export class Link {
  readonly courier: Courier;
  readonly logger: Logger;
  readonly subscriber: Subscriber;
  readonly #client: Client;
  readonly #owned: boolean;
  /** Why the socket last failed. ioredis tells the commands only that it gave up on them. */
  #socketError: Error | undefined;
  #closed = false;

  constructor(redis: string | Client, courier: Courier, logger: Logger) {
    this.courier = courier;
    this.logger = logger;
    this.#owned = typeof redis === "string";
    this.#client = typeof redis === "string" ? this.#connect(redis) : redis;
    this.subscriber = new Subscriber(this.#client, logger);
  }

  /** Runs a script once, with no deadline of its own. `base` starts all its keys; `payloads` follow in ARGV. */
  async run<Args, Reply>(
    script: Script<Args, Reply>,
    base: string,
    args: Args,
    payloads: readonly string[] = [],
  ): Promise<Reply> {
    // Two keys, one of which never exists: while a slot moves, a Cluster then holds the script back, where it
    // would otherwise run it on half of the data.
    const argv = [base, `${base}meta`, JSON.stringify(args), ...payloads];
    const reply = await this.command((client) => {
      if (!(script.command in client)) client.defineCommand(script.command, { lua: script.lua });
      return (client as unknown as Record<string, ScriptCommand>)[script.command]?.(2, argv) as Promise<string>;
    });
    return JSON.parse(reply) as Reply;
  }

  /** Runs a plain command, and turns the driver's errors, which hold its arguments, into ours. */
  async command<Reply>(send: (client: Client) => Promise<Reply>): Promise<Reply> {
    if (this.#closed) throw new UsageError("The engine is closed");
    try {
      return await send(this.#client);
    } catch (error) {
      const { name, message } = error as Error;
      if (name !== "ReplyError")
        throw new Interruption(`Cannot reach Redis: ${describe(this.#socketError ?? (error as Error))}`);
      throw new (PASSING.test(message) ? Interruption : StoreError)(`Redis refused the call: ${message}`);
    }
  }

  /** A call as `once` in Lua takes it. */
  receipt(call: Call): Call & { readonly keep: number } {
    return { ...call, keep: this.courier.deadline + RECEIPT_MARGIN };
  }

  ping(): Promise<unknown> {
    return this.command((client) => client.ping());
  }

  close(): void {
    this.#closed = true;
    this.subscriber.close();
    if (this.#owned) this.#client.disconnect();
  }

  #connect(url: string): Redis {
    const client = detached(
      () =>
        new Redis(url, {
          lazyConnect: true,
          // Resending is the courier's job, so nothing may pile up in the driver during an outage.
          maxRetriesPerRequest: 0,
          retryStrategy: reconnectDelay,
          reconnectOnError: (error) => error.message.includes("READONLY"),
          connectTimeout: this.courier.deadline,
          socketTimeout: this.courier.deadline,
          disconnectTimeout: 100,
        }),
    );
    client.on("error", (error: Error) => {
      this.#socketError = error;
    });
    client.on("ready", () => {
      this.#socketError = undefined;
    });
    return client;
  }
}

/** Node reports a host with several addresses as an AggregateError with no message of its own. */
function describe(error: Error): string {
  return error instanceof AggregateError ? error.errors.map(describe).join(", ") : error.message;
}
