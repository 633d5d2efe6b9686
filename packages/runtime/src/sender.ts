import { current, type Headers, type Schema, type Send, UsageError } from "@scallion/kernel";
import {
  type Hooks,
  isThenable,
  type MaybePromise,
  orRejection,
  sendAlone,
  sendTogether,
  type Transport,
  validate,
} from "@scallion/kernel/engine";
import { consoleLogger } from "./logger.ts";
import { checkName, type EngineSettings, isRecord, type SendOptions } from "./options.ts";
import { Conditions } from "./timing.ts";
import type { Envelope, Serializer } from "./values/serializer.ts";

/** What the headers and metadata of a new send start as. */
export function envelopeFor({
  headers,
  metadata,
}: { [Key in keyof SendOptions]?: SendOptions[Key] | undefined }): Envelope {
  return { headers: { ...headers }, metadata: metadata === undefined ? current()?.metadata : metadata };
}

/** Takes an engine's sends through its hooks, and checks and encodes what they leave. */
export class Sender {
  hooks: Pick<Hooks, "aroundSend" | "afterSend"> = { aroundSend: [], afterSend: [] };
  readonly #serializer: Serializer;
  readonly #settings: EngineSettings;
  /** Input schemas by name, for sends that come without a contract or that a hook has renamed. */
  readonly #schemas = new Map<string, Schema>();
  readonly #conditions = new Conditions();
  readonly #warn = (err: unknown) => (this.#settings.logger ?? consoleLogger).error({ err }, "An afterSend hook threw");
  #inFlight = 0;
  #closed = false;

  constructor(serializer: Serializer, settings: EngineSettings) {
    this.#serializer = serializer;
    this.#settings = settings;
  }

  learn(name: string, schema: Schema | undefined): void {
    if (schema) this.#schemas.set(name, schema);
  }

  /** It makes as few promises as it can: each runs a hook wherever an AsyncLocalStorage is in use. */
  send<S extends Send, Prepared, Receipt extends { readonly id: string }>(
    send: S,
    transport: Transport<S, Prepared, Receipt>,
  ): Promise<Receipt> {
    return new Promise((resolve, reject) => {
      this.#begin();
      sendAlone(this.hooks.aroundSend, send, transport, ({ failed, value }) => {
        if (!failed) this.#tell(send, value as Receipt);
        (failed ? reject : resolve)(value as Receipt);
        this.#end();
      });
    });
  }

  async sendMany<S extends Send, Prepared, Receipt extends { readonly id: string }>(
    sends: readonly S[],
    transport: Transport<S, Prepared, Receipt>,
  ): Promise<Receipt[]> {
    this.#begin();
    try {
      const receipts = await sendTogether(this.hooks.aroundSend, sends, transport);
      for (const [place, send] of sends.entries()) this.#tell(send, receipts[place] as Receipt);
      return receipts;
    } finally {
      this.#end();
    }
  }

  /**
   * Checks a send against `contract` and the limits, then hands `build` the encoded input. The value is stored as
   * it was given, not as the schema would turn it out.
   */
  pack<Packed>(send: Send, contract: SendContract, build: (body: string) => Packed): MaybePromise<Packed> {
    const { name, input, metadata } = send;
    const { limits } = this.#settings;
    checkName("A name", name, limits.name);
    if (send.kind !== "message") checkName("An id", send.id, limits.name);
    checkHeaders(send.headers);
    // First, so that no schema ever walks a value that is over the limits.
    const body = this.#serializer.encode(input, `the input of "${name}"`);
    const schema =
      (name === contract.name ? contract.schema : undefined) ??
      (send.kind === "event" || send.kind === "signal" ? undefined : this.#schemas.get(name));
    const checkMetadata = () => {
      const valid = metadata === undefined || validate(this.#settings.metadata, metadata, "metadata");
      return isThenable(valid) ? valid.then(() => build(body)) : build(body);
    };
    const valid = validate(schema, input, `input of "${name}"`);
    return isThenable(valid) ? valid.then(checkMetadata) : checkMetadata();
  }

  /** Checks and encodes an input that goes to the store with no send, as an edited dead letter's does. */
  async encode(name: string, input: unknown): Promise<string> {
    const body = this.#serializer.encode(input, `the input of "${name}"`);
    await validate(this.#schemas.get(name), input, `input of "${name}"`);
    return body;
  }

  /** Refuses new sends, and resolves once those in flight have their answers. */
  close(): Promise<void> {
    this.#closed = true;
    return this.#conditions.until(() => this.#inFlight === 0);
  }

  #begin(): void {
    if (this.#closed) throw new UsageError("The engine is closed");
    this.#inFlight++;
  }

  #end(): void {
    this.#inFlight--;
    this.#conditions.check();
  }

  #tell(send: Send, { id }: { readonly id: string }): void {
    for (const hook of this.hooks.afterSend) {
      const returned = orRejection(() => hook(send, id));
      if (isThenable(returned)) returned.then(undefined, this.#warn);
    }
  }
}

export interface SendContract {
  readonly name: string;
  readonly schema: Schema | undefined;
}

function checkHeaders(headers: Headers): void {
  if (!isRecord(headers)) throw new UsageError("send.headers must be an object of keys and values");
}
