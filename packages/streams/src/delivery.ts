import { type Ctx, type Duration, ReleasedError } from "@scallion/kernel";
import { type Ending, isThenable, type MaybePromise } from "@scallion/kernel/engine";
import { Execution, type Loss, type Route, type Serializer } from "@scallion/runtime";
import type { Stream } from "./contract.ts";
import { assertHasBody, envelopeOf, toRecord } from "./entry.ts";
import { DEFAULT_PUBLISH, type Published, type Publisher } from "./publisher.ts";
import type { Consumer, Fields, Message, Reservation } from "./store.ts";
import { AckMessage, NackMessage, RejectMessage } from "./verdicts.ts";

/** The stream entry as it is stored. */
export interface RawMessage {
  readonly id: string;
  readonly fields: Record<string, string>;
}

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

export interface Subscription {
  readonly route: Route;
  readonly group: string;
  readonly publishTo: Stream | undefined;
  readonly publisher: Publisher;
}

export const MESSAGE_KEYS = ["group", "raw", "ack", "nack", "reject"];

/** How `idempotent` gets from a ctx to its delivery, also across two copies of this package. */
export const DELIVERY: unique symbol = Symbol.for("scallion.delivery");

class Raw implements RawMessage {
  readonly id: string;
  readonly #fields: Fields;

  constructor({ id, fields }: Message) {
    this.id = id;
    this.#fields = fields;
  }

  get fields(): Record<string, string> {
    return toRecord(this.#fields);
  }
}

const openEntry = (message: Message, serializer: Serializer) => envelopeOf(message.fields, serializer);

/** One attempt at one message, for one group. */
export class Delivery extends Execution<Message> {
  readonly #subscription: Subscription;
  readonly #consumer: Consumer;
  #verdict: "ack" | NackMessage | RejectMessage | undefined;
  #published: Published | undefined;

  constructor(message: Message, subscription: Subscription, consumer: Consumer) {
    super(message, subscription.route, openEntry);
    this.#subscription = subscription;
    this.#consumer = consumer;
    const ctx = this.chain.ctx as unknown as Record<PropertyKey, unknown>;
    ctx.group = subscription.group;
    ctx.raw = new Raw(message);
    ctx.ack = () => this.#decide("ack");
    ctx.nack = (options?: { delay?: Duration }) => this.#decide(new NackMessage(options));
    ctx.reject = (reason?: string) => this.#decide(new RejectMessage(reason));
    ctx[DELIVERY] = this;
  }

  override get keepsScope(): boolean {
    return this.#subscription.publishTo !== undefined;
  }

  /** Identifies this message's result in the stream that it is published to. */
  get #token(): string {
    return JSON.stringify([this.name, this.#subscription.group, this.id]);
  }

  override decode(): unknown {
    assertHasBody(this.item.fields);
    return super.decode();
  }

  /** A nack or reject fails the handler, so that middleware does not take it for a success and commit. */
  override handle(input: unknown, ctx: Ctx): unknown {
    const returned = super.handle(input, ctx);
    return isThenable(returned)
      ? returned.then((result) => this.#unlessRefused(result))
      : this.#unlessRefused(returned);
  }

  /** Resolves if the message is to be handled, and otherwise ends the attempt. */
  async reserve(request: Omit<Reservation, "id" | "token">): Promise<void> {
    const reserved = await this.#consumer.reserve({ ...request, id: this.id, token: this.item.token });
    if (reserved === "go") return;
    if (reserved === "done") throw new AckMessage("A message with this key has already been handled");
    const reason = new ReleasedError("The message is deferred, because another with its key is in flight");
    this.interrupt("released", reason);
    throw reason;
  }

  override stored(loss: Loss | undefined): void {
    if (this.#published && !loss) void this.#subscription.publisher.retire(this.#published, this.#token);
    super.stored(loss);
  }

  protected override conclude(ending: Ending): void {
    const verdict = this.#verdict;
    if (verdict === undefined || ending.outcome === "released") super.conclude(ending);
    else if (verdict !== "ack") super.conclude({ outcome: "failed", value: verdict });
    else if (ending.outcome === "completed") super.conclude(ending);
    else {
      this.chain.ctx.logger.error({ err: ending.value }, "Failed after ctx.ack(), and will not be retried");
      super.conclude({ outcome: "completed", value: undefined });
    }
  }

  protected override finish(result: unknown): MaybePromise<string> {
    const { publishTo, publisher } = this.#subscription;
    if (!publishTo || result === undefined || result === null) return "";
    // In the handler's async context, so that send hooks see the trace and the tenant that it saw.
    return this.chain.inside(async () => {
      [this.#published] = await publisher.publish(publishTo, [result], DEFAULT_PUBLISH, this.#token);
      return "";
    });
  }

  #decide(verdict: "ack" | NackMessage | RejectMessage): void {
    this.#verdict ??= verdict;
  }

  #unlessRefused(result: unknown): unknown {
    if (typeof this.#verdict === "object") throw this.#verdict;
    return result;
  }
}
