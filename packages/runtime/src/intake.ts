import { type SendCommand, UsageError } from "@scallion/kernel";
import type { MaybePromise } from "@scallion/kernel/engine";
import { Batcher } from "./batcher.ts";
import { newId } from "./ids.ts";
import { isEmpty, type Limits, parseOptions } from "./options.ts";
import { type Placement, placementOf, placementOptions } from "./placement.ts";
import { envelopeFor, type SendContract, type Sender } from "./sender.ts";
import type { Serializer } from "./values/serializer.ts";

/** A job or a run that is ready to be stored. */
export interface NewWork {
  readonly id: string;
  /** The id is someone's own choice, and so may be taken. */
  readonly customId: boolean;
  readonly name: string;
  readonly queue: string;
  readonly envelope: string;
  readonly body: string;
  /** As it was given, for a store that can search by it. */
  readonly metadata: unknown;
  /** Undefined for plain work, which pays for none of it. */
  readonly placement: Placement | undefined;
}

/** The work that a send turned out to be a duplicate of. */
export interface Original {
  readonly id: string;
  readonly name: string;
}

/** Stores the work in order, and gives the original of each duplicate, by its place. */
export type Add = (batch: readonly NewWork[]) => Promise<ReadonlyMap<number, Original>>;

/** A call's checked options. `placement` goes to `send.options`, and is checked again once the hooks have had it. */
export interface Order {
  readonly contract: SendContract;
  readonly queue: string;
  readonly id?: string | undefined;
  readonly headers?: Record<string, unknown> | undefined;
  readonly metadata?: unknown;
  readonly placement?: object;
  readonly schedule?: string;
}

export interface IntakeParts<Receipt> {
  readonly kind: "task" | "workflow";
  readonly sender: Sender;
  readonly serializer: Serializer;
  readonly limits: Limits;
  readonly add: Add;
  receipt(id: string, duplicate: boolean, name: string): Receipt;
}

class Draft implements SendCommand {
  readonly kind: "task" | "workflow";
  readonly queue: string;
  readonly schedule: string | undefined;
  id: string;
  name: string;
  input: unknown;
  headers: SendCommand["headers"];
  metadata: unknown;
  options: Record<string, unknown>;
  readonly #contract: SendContract;
  readonly #madeId: string | undefined;

  constructor(kind: "task" | "workflow", order: Order, input: unknown) {
    this.kind = kind;
    this.queue = order.queue;
    this.schedule = order.schedule;
    this.#contract = order.contract;
    this.#madeId = order.id === undefined ? newId() : undefined;
    this.id = order.id ?? (this.#madeId as string);
    this.name = order.contract.name;
    this.input = input;
    ({ headers: this.headers, metadata: this.metadata } = envelopeFor(order));
    this.options = { ...order.placement };
  }

  static prepare(send: Draft, { sender, serializer, limits }: IntakeParts<unknown>): MaybePromise<NewWork> {
    return sender.pack(send, send.#contract, (body) => {
      const { id, name, queue, options, metadata } = send;
      const envelope = serializer.encodeEnvelope(send, `the headers of "${name}"`);
      const settings = isEmpty(options) ? undefined : parseOptions(placementOptions, options, `"${name}"`);
      const placement =
        settings && placementOf(send, settings, limits.name, (input) => serializer.encode(input, "the input"));
      return { id, customId: id !== send.#madeId, name, queue, envelope, body, metadata, placement };
    });
  }
}

/** The way in for jobs and runs: from a call, through the send hooks and a batch, to a handle. */
export class Intake<Receipt extends { readonly id: string }> {
  /** Stores work in the engine's own batches. */
  readonly write: (work: NewWork) => Promise<Receipt>;
  readonly #parts: IntakeParts<Receipt>;

  constructor(parts: IntakeParts<Receipt>) {
    this.#parts = parts;
    this.write = this.through(parts.add);
  }

  /** Gives a way to write work in batches of its own, for `send`. */
  through(add: Add, maxInFlight = 2): (work: NewWork) => Promise<Receipt> {
    const batcher = new Batcher<NewWork, Receipt>({
      maxInFlight,
      size: (work) => work.body.length + work.envelope.length,
      keepsOrder: ({ placement }) => placement?.key !== undefined || placement?.dedupe !== undefined,
      write: async (batch) => {
        const originals = await add(batch);
        return batch.map((work, place) => this.#receipt(work, originals.get(place)));
      },
    });
    return (work) => batcher.add(work);
  }

  draft(order: Order, input: unknown): SendCommand {
    return new Draft(this.#parts.kind, order, input);
  }

  /** Checks and encodes a draft as it is, without the hooks. */
  prepare = (draft: SendCommand): MaybePromise<NewWork> => Draft.prepare(draft as Draft, this.#parts);

  /** Takes a draft through the hooks. `write` takes the place of the engine's own batches. */
  send<Written extends { readonly id: string } = Receipt>(
    draft: SendCommand,
    write = this.write as (work: NewWork) => Promise<unknown> as (work: NewWork) => Promise<Written>,
  ): Promise<Written> {
    return this.#parts.sender.send(draft, { prepare: this.prepare, write });
  }

  sendMany(drafts: readonly SendCommand[], write = this.write): Promise<Receipt[]> {
    return this.#parts.sender.sendMany(drafts, { prepare: this.prepare, write });
  }

  #receipt({ id, name }: NewWork, original: Original | undefined): Receipt | Error {
    if (!original) return this.#parts.receipt(id, false, name);
    if (original.name === name) return this.#parts.receipt(original.id, true, name);
    return new UsageError(`The id "${id}" is taken by "${original.name}", so "${name}" was not sent`);
  }
}
