// `idempotent` has to ask the store about each key. So that this costs a round trip for a claim and not for a
// message, the keys of a claim's messages are worked out as it arrives, and reserved together.
import { isThenable, validate } from "@scallion/kernel/engine";
import { orNothing, type Serializer } from "@scallion/runtime";
import type { Stream } from "./contract.ts";
import { bodyOf, envelopeOf } from "./entry.ts";
import { messageId } from "./ids.ts";
import type { Consumer, Message, Reserved } from "./store.ts";

/** One use of `idempotent`. */
export interface Idempotency {
  readonly prefix?: string | undefined;
  readonly ttl: number;
  key(ctx: never): unknown;
}

export const isKey = (key: unknown): key is string => typeof key === "string" && key !== "" && key.isWellFormed();

export class Foresight {
  readonly #stream: Stream;
  readonly #group: string;
  readonly #serializer: Serializer;
  /** Learnt from the first message that meets it. Null once its key has proved to need more than the message. */
  #idempotency: Idempotency | null | undefined;

  constructor(stream: Stream, group: string, serializer: Serializer) {
    this.#stream = stream;
    this.#group = group;
    this.#serializer = serializer;
  }

  get active(): boolean {
    return Boolean(this.#idempotency);
  }

  /** Whether the message's key has turned out as it was foreseen. */
  confirms({ foreseen }: Message, idempotency: Idempotency, key: string): boolean {
    if (this.#idempotency === undefined) this.#idempotency = idempotency;
    if (!foreseen || foreseen.by !== idempotency) return false;
    if (foreseen.key !== key) this.#idempotency = null;
    return foreseen.key === key;
  }

  /** A message that is left out asks for itself. */
  async reserve(messages: readonly Message[], consumer: Consumer): Promise<void> {
    const by = this.#idempotency;
    if (!by) return;
    const known = messages.flatMap((message) => {
      const foreseen = orNothing(() => this.#foresee(message, by, consumer));
      return foreseen ? { message, foreseen } : [];
    });
    if (known.length === 0) return;
    const verdicts = await consumer.reserveAhead(
      known.map(({ message: { id, token }, foreseen: { key } }) => ({ id, token, key })),
    );
    known.forEach(({ message, foreseen: { decoded, key } }, place) => {
      message.foreseen = { by, decoded, key, verdict: verdicts[place] as Reserved };
    });
  }

  #foresee(message: Message, by: Idempotency, consumer: Consumer): { decoded: unknown; key: string } | undefined {
    const { name, codec, body } = this.#stream;
    const id = messageId(message.id, message.partition);
    const decoded = bodyOf(id, message.fields, codec, this.#serializer, name);
    const input = validate(body, decoded, "input");
    const ctx = { kind: "message", id, name, queue: name, group: this.#group, attempt: message.attempt, input };
    const key = isThenable(input)
      ? input
      : by.key(Object.assign(ctx, envelopeOf(message.fields, codec, this.#serializer)) as never);
    if (isThenable(key)) {
      key.then(undefined, () => {});
      this.#idempotency = null;
    }
    return isKey(key) && this.#idempotency ? { decoded, key: consumer.doneKey(key, by.prefix) } : undefined;
  }
}
