import { type Logger, StoreError, UsageError } from "@scallion/kernel";
import { type Call, type Courier, Interruption } from "@scallion/runtime";
import { type Client, PASSING } from "./client.ts";
import { Connections } from "./connections.ts";
import { commandFor, parseReply, type Script } from "./script.ts";
import type { Listener } from "./subscriber.ts";

/** How long past the deadline a reply is kept for a resend. */
const RECEIPT_MARGIN = 10 * 60_000;

export type Payloads = ReadonlyArray<string | Buffer>;

/** An engine's way to Redis. It takes its share of the connections on first use. */
export class Link {
  readonly courier: Courier;
  readonly logger: Logger;
  readonly #redis: string | Client;
  readonly #subscriptions = new Set<() => void>();
  #acquired: Connections | undefined;
  #warned = false;
  #closed = false;
  #skew = 0;

  constructor(redis: string | Client, courier: Courier, logger: Logger) {
    this.courier = courier;
    this.logger = logger;
    this.#redis = redis;
  }

  /** Names the dedicated connection while it is up, and changes whenever some of it may have been lost. */
  get listening(): number | undefined {
    return this.#acquired?.subscriber.era;
  }

  /** The server's time, as far as its replies have told. */
  get now(): number {
    return Date.now() + this.#skew;
  }

  get #connections(): Connections {
    if (this.#closed) throw new UsageError("The engine is closed");
    this.#acquired ??= Connections.acquire(this.#redis, this.courier.deadline);
    return this.#acquired;
  }

  /** Listens until `signal` is aborted. It resolves even if the server refuses: work goes on without hints. */
  async subscribe(channel: string, listener: Listener, signal?: AbortSignal): Promise<void> {
    if (this.#closed) return;
    const { subscriber } = this.#connections;
    const end = () => this.#subscriptions.delete(end) && subscriber.unsubscribe(channel, listener);
    this.#subscriptions.add(end);
    signal?.addEventListener("abort", end);
    const refusal = await subscriber.subscribe(channel, listener);
    if (refusal === undefined || this.#warned) return;
    this.#warned = true;
    this.logger.warn(
      `Redis refused a subscription, so work is polled for, and a crash takes 60 s to notice: ${refusal}`,
    );
  }

  /** Replaces a dedicated connection that looks fine from here, although the server no longer sees it. */
  relisten(): void {
    this.#acquired?.subscriber.reconnect();
  }

  /** Runs a script once, with no deadline of its own. `base` starts all its keys; `payloads` follow in ARGV. */
  async run<Args, Reply>(
    script: Script<Args, Reply>,
    base: string,
    args: Args,
    payloads: Payloads = [],
  ): Promise<Reply> {
    // Two keys, one of which never exists: while a slot moves, a Cluster then holds the script back, where it
    // would otherwise run it on half of the data.
    const argv = ["2", base, `${base}meta`, JSON.stringify(args), ...payloads];
    const calledAt = Date.now();
    const reply = await this.command((client) => commandFor(client, script).call(client, argv));
    // The server read its clock at some time during the call, so a skew that fits that is kept.
    const now = Number(reply[0]);
    this.#skew = Math.min(Math.max(this.#skew, now - Date.now()), now - calledAt);
    return parseReply(reply, script) as Reply;
  }

  /** Runs a plain command, and turns the driver's errors, which hold its arguments, into ours. */
  async command<Reply>(send: (client: Client) => Promise<Reply>): Promise<Reply> {
    const connections = this.#connections;
    try {
      const { connecting } = connections;
      if (connecting) await connecting;
      return await send(connections.client);
    } catch (error) {
      const { name, message } = error as Error;
      if (name !== "ReplyError")
        throw new Interruption(
          `Cannot reach Redis${typeof this.#redis === "string" ? ` at ${new URL(this.#redis).host}` : ""}: ${describe(connections.socketError ?? (error as Error))}`,
        );
      throw new (PASSING.test(message) ? Interruption : StoreError)(`Redis refused the call: ${message}`);
    }
  }

  /** A call as `once` in Lua takes it. */
  receipt({ line, number }: Call): Call & { readonly keep: number } {
    return { line, number, keep: this.courier.deadline + RECEIPT_MARGIN };
  }

  /** Reads a set with SSCAN or a hash with HSCAN, a bounded part at a time. Any part may come twice. */
  async scan(command: "sscan" | "hscan", key: string): Promise<string[]> {
    const pages: string[][] = [];
    for (let cursor: string | undefined; cursor !== "0"; ) {
      const page = await this.courier.greet(
        this.command((client) => client[command](key, cursor ?? "0", "COUNT", 1000)),
      );
      pages.push(page[1]);
      cursor = page[0];
    }
    return pages.flat();
  }

  async readHash(key: string): Promise<Map<string, string>> {
    const flat = await this.scan("hscan", key);
    return new Map(flat.flatMap((field, at) => (at % 2 === 0 ? [[field, flat[at + 1] as string]] : [])));
  }

  ping(): Promise<unknown> {
    return this.command((client) => client.ping());
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    for (const end of this.#subscriptions) end();
    this.#acquired?.release();
  }
}

/** Node reports a host with several addresses as an AggregateError with no message of its own. */
function describe(error: Error & { lastNodeError?: Error }): string {
  if (error.lastNodeError) return describe(error.lastNodeError);
  return error instanceof AggregateError ? error.errors.map(describe).join(", ") : error.message;
}
