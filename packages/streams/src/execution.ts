import { type Ctx, type Duration, PermanentError, ReleasedError, ValidationError } from "@scallion/kernel";
import { type Ending, isThenable, type MaybePromise } from "@scallion/kernel/engine";
import { type Charge, Execution, type Loss, type Route, type Settlement } from "@scallion/runtime";
import type { RawMessage, Stream } from "./contract.ts";
import { bodyOf, envelopeOf, keyOf, Raw } from "./entry.ts";
import type { Foresight, Idempotency } from "./foresight.ts";
import { messageId } from "./ids.ts";
import type { AckPolicy } from "./options.ts";
import { Command, type Published, type Publisher } from "./publisher.ts";
import type { Consumer, Message, MessageSettlement } from "./store.ts";
import { AckMessage, NackMessage, RejectMessage } from "./verdicts.ts";

/** The ctx of one attempt at a message, for one group. */
export interface MessageCtx<Input = unknown, Metadata = unknown> extends Ctx {
  readonly kind: "message";
  readonly input: Input;
  readonly metadata: Metadata | undefined;
  readonly group: string;
  readonly raw: RawMessage;
  /** Has the message acknowledged when the chain ends, even if it throws. The first of these three calls stands. */
  readonly ack: () => void;
  /** Has the attempt fail, as `throw new NackMessage()` would, without stopping the code that calls it. */
  readonly nack: (options?: { delay?: Duration }) => void;
  /** Has the message dead-lettered, as `throw new RejectMessage()` would. */
  readonly reject: (reason?: string) => void;
}

/** A subscription, in one worker. */
export interface Subscription {
  readonly route: Route;
  readonly stream: Stream;
  readonly group: string;
  readonly ack: AckPolicy;
  readonly publishTo: readonly Stream[];
  readonly publisher: Publisher;
  readonly foresight: Foresight;
}

export const MESSAGE_KEYS = ["group", "raw", "ack", "nack", "reject"];

/** How `idempotent` gets from a ctx to its execution, also across two copies of this package. */
export const EXECUTION: unique symbol = Symbol.for("scallion.execution");

/** One attempt at one message, for one group. */
export class MessageExecution extends Execution<Message> {
  readonly #subscription: Subscription;
  readonly #consumer: Consumer;
  #verdict: "ack" | NackMessage | RejectMessage | undefined;
  #published: readonly Published[] | undefined;
  #ackedFirst = false;
  #failedAfterAck = false;
  /** The keys that `idempotent` has reserved, each with its ttl. */
  #reserved: Array<[key: string, ttl: number]> | undefined;

  constructor(message: Message, subscription: Subscription, consumer: Consumer) {
    super(message, subscription.route, ({ fields }, serializer) =>
      envelopeOf(fields, subscription.stream.codec, serializer),
    );
    this.#subscription = subscription;
    this.#consumer = consumer;
    const ctx = this.chain.ctx as unknown as Record<PropertyKey, unknown>;
    ctx.group = subscription.group;
    ctx.raw = new Raw(this.id, message.fields);
    ctx.ack = () => this.#decide("ack");
    ctx.nack = (options?: { delay?: Duration }) => this.#decide(new NackMessage(options));
    ctx.reject = (reason?: string) => this.#decide(new RejectMessage(reason));
    ctx[EXECUTION] = this;
  }

  override get id(): string {
    return messageId(this.item.id, this.item.partition);
  }

  override get keepsScope(): boolean {
    return this.#subscription.publishTo.length > 0;
  }

  /** Identifies this message's result in a stream that it is published to. */
  get #token(): string {
    return JSON.stringify([this.name, this.#subscription.group, this.id]);
  }

  override decode(): unknown {
    const { fields, foreseen } = this.item;
    this.assertReadable();
    return foreseen
      ? foreseen.decoded
      : bodyOf(this.id, fields, this.#subscription.stream.codec, this.route.environment.serializer, this.name);
  }

  /** A nack or reject fails the handler, so that middleware does not take it for a success and commit. */
  override handle(input: unknown, ctx: Ctx): unknown {
    const returned =
      this.#subscription.ack === "before"
        ? this.#ackFirst().then(() => super.handle(input, ctx))
        : super.handle(input, ctx);
    return isThenable(returned)
      ? Promise.resolve(returned).then((result) => this.#unlessRefused(result))
      : this.#unlessRefused(returned);
  }

  /** Returns if the message is to be handled, and otherwise ends the attempt. */
  reserve(idempotency: Idempotency, given: string): MaybePromise<void> {
    const { item } = this;
    const key = this.#consumer.doneKey(given, idempotency.prefix);
    if (item.partition !== undefined && keyOf(item.fields) === undefined) {
      throw new PermanentError(
        "On a stream with partitions, idempotent() needs each message published with a key, so that its copies meet",
      );
    }
    const confirmed = this.#subscription.foresight.confirms(item, idempotency, key);
    const obey = (verdict: string) => {
      if (verdict === "done") throw new AckMessage("A message with this key has already been handled");
      if (verdict !== "go") this.#giveWay("The message is deferred, because another with its key is in flight");
      this.#reserved = [...(this.#reserved ?? []), [key, idempotency.ttl]];
    };
    const foreseen = confirmed ? item.foreseen?.verdict : undefined;
    if (foreseen === "go" || foreseen === "done") return obey(foreseen);
    return this.#consumer.reserve({ id: item.id, token: item.token, key }).then(obey);
  }

  override get awaitsStore(): boolean {
    return this.#published !== undefined || super.awaitsStore;
  }

  override stored(loss: Loss | undefined): void {
    if (!loss)
      for (const published of this.#published ?? []) void this.#subscription.publisher.retire(published, this.#token);
    super.stored(loss);
  }

  protected override conclude(ending: Ending): void {
    const verdict = this.#verdict;
    if (verdict === undefined || ending.outcome === "released") super.conclude(ending);
    else if (verdict !== "ack") super.conclude({ outcome: "failed", value: verdict });
    else if (ending.outcome === "completed") super.conclude(ending);
    else {
      this.#failedAfterAck = true;
      this.chain.ctx.logger.error({ err: ending.value }, "Failed after ctx.ack(), and will not be retried");
      super.conclude({ outcome: "completed", value: undefined });
    }
  }

  protected override finish(result: unknown): MaybePromise<string> {
    const { publishTo, publisher } = this.#subscription;
    if (publishTo.length === 0 || result === undefined || result === null) return "";
    const key = keyOf(this.item.fields);
    // In the handler's async context, so that send hooks see the trace and the tenant that it saw.
    return this.chain.inside(async () => {
      this.#published = await publisher.publishMany(
        publishTo.map((stream) => new Command(stream, result, key ? { key } : {}, this.#token)),
      );
      return "";
    });
  }

  protected override charge(error: unknown): Charge {
    return { attempt: this.attempt, final: this.#isDropped(error), reported: false };
  }

  protected override describe(settlement: Settlement, error: unknown): MessageSettlement {
    const { id, token, to } = settlement;
    const { foreseen } = this.item;
    const own =
      (to === "failed" || to === "retrying") && this.#isDropped(error)
        ? ({ id, token, to: "completed" } as const)
        : settlement;
    if (!this.#reserved && !foreseen) return own;
    const keys: string[] = [];
    for (const [key, ttl] of this.#reserved ?? [])
      keys.push(key, to === "completed" && !this.#failedAfterAck ? String(ttl) : "");
    // A key that was reserved ahead is done only if `idempotent` came to it.
    if (foreseen?.verdict === "go" && !keys.includes(foreseen.key)) keys.push(foreseen.key, "");
    return Object.assign(own, { keys });
  }

  /** Whether a failure is acknowledged all the same. One that cannot be read is still kept, as a dead letter. */
  #isDropped(error: unknown): boolean {
    if (this.#ackedFirst) return true;
    return (
      this.#subscription.ack === "always" &&
      !(error instanceof NackMessage || error instanceof RejectMessage || error instanceof ValidationError)
    );
  }

  async #ackFirst(): Promise<void> {
    this.#ackedFirst = await this.#consumer.ackFirst(this.item);
    if (!this.#ackedFirst) this.#giveWay("The message was taken over before its handler began");
  }

  #giveWay(why: string): never {
    const reason = new ReleasedError(why);
    this.interrupt("released", reason);
    throw reason;
  }

  #decide(verdict: "ack" | NackMessage | RejectMessage): void {
    this.#verdict ??= verdict;
  }

  #unlessRefused(result: unknown): unknown {
    if (typeof this.#verdict === "object") throw this.#verdict;
    if (!this.#verdict && this.#subscription.ack === "manual")
      throw new NackMessage({ message: "The handler returned without ctx.ack()" });
    return result;
  }
}
