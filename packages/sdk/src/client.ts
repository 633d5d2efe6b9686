import { orRejection } from "@scallion/kernel/engine";
import type { Job, Queue, QueueSends } from "@scallion/queue";
import { isRecord, parseOptions, type SendOptions, sendOptions } from "@scallion/runtime";
import type { Broker, BrokerSends } from "@scallion/streams";
import type { InTransaction, Workflows } from "@scallion/workflow";
import type { Engines } from "./engines.ts";
import { onceRelayed } from "./outbox.ts";

type Sends<Metadata> = Queue<object, Metadata> & Workflows<object, Metadata> & Broker<object, Metadata>;
/** The sends to Redis. With `tx` they go through the outbox, and reach Redis once if it commits. */
type Sending<Metadata> = QueueSends<Metadata, InTransaction> & BrokerSends<Metadata, InTransaction>;
type Forward = (...args: unknown[]) => Promise<unknown>;

/** Headers add up, and `metadata` is replaced whole. What is malformed passes through, for the engine to refuse. */
function withScope(scope: SendOptions | undefined, options: unknown = {}): unknown {
  if (!scope || !isRecord(options)) return options;
  const { headers = {}, metadata = scope.metadata } = options as SendOptions;
  return { ...(options as object), metadata, headers: isRecord(headers) ? { ...scope.headers, ...headers } : headers };
}

function scoped(scope: SendOptions, [first, second, third]: unknown[]): unknown[] {
  if (!Array.isArray(first)) return [first, second, withScope(scope, third)];
  // A bulk call that mixes contracts. An item's options go over the call's, so they need the scope beneath them too.
  const { headers, metadata } = Object(second) as SendOptions;
  const items = first.map((item) =>
    isRecord(item?.options) ? { ...item, options: withScope(scope, { headers, metadata, ...item.options }) } : item,
  );
  return [items, withScope(scope, second)];
}

/** Sends work to any engine of an app. Each method is the engine's own, with this client's scope beneath its options. */
export class Client<Metadata = unknown> {
  readonly enqueue: Sending<Metadata>["enqueue"] = this.#forward("queue", "enqueue");
  readonly enqueueMany: Sending<Metadata>["enqueueMany"] = this.#forward("queue", "enqueueMany");
  readonly start: Workflows<object, Metadata>["start"] = this.#forward("workflows", "start");
  readonly startMany: Workflows<object, Metadata>["startMany"] = this.#forward("workflows", "startMany");
  readonly emit: Workflows<object, Metadata>["emit"] = this.#forward("workflows", "emit");
  readonly publish: Sending<Metadata>["publish"] = this.#forward("broker", "publish");
  readonly publishMany: Sending<Metadata>["publishMany"] = this.#forward("broker", "publishMany");
  protected readonly engines: Engines;
  readonly #scope: SendOptions | undefined;

  constructor(engines: Engines, scope?: SendOptions) {
    this.engines = engines;
    this.#scope = scope;
  }

  /** A client whose sends all have this metadata and these headers. It shares the app's connections. */
  with(scope: SendOptions<Metadata>): Client<Metadata> {
    return new Client(this.engines, withScope(this.#scope, parseOptions(sendOptions, scope, "with()")) as SendOptions);
  }

  #forward(name: "queue" | "workflows" | "broker", method: keyof Sends<Metadata>): never {
    const send: Forward = (...args) =>
      orRejection(() => {
        const engine = this.engines.get(name);
        const call = Reflect.get(engine, method) as Forward;
        const given = this.#scope ? scoped(this.#scope, args) : args;
        const place = Array.isArray(given[0]) ? 1 : 2;
        if (!("inlet" in engine && isRecord(given[place]) && "tx" in (given[place] as object)))
          return call.apply(engine, given);

        const { tx, ...options } = given[place] as InTransaction;
        const posting = tx === undefined ? undefined : this.engines.get("workflows").bridge.outbox(tx, engine.inlet);
        const sending = call.apply(engine, given.with(place, { ...options, via: posting?.via }));
        if (!posting || name !== "queue") return sending;
        const relayed = (job: Job) => onceRelayed(job, posting);
        return sending.then((sent) => (Array.isArray(sent) ? sent.map(relayed) : relayed(sent as Job)));
      });
    return send as never;
  }
}
