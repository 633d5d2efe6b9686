import { type SendCommand, UsageError } from "@scallion/kernel";
import type { MaybePromise, Transport } from "@scallion/kernel/engine";
import type { z } from "zod";
import { Batcher } from "./batcher.ts";
import { newId } from "./ids.ts";
import { parseOptions, type SendOptions } from "./options.ts";
import { Handle, type Results } from "./results.ts";
import { envelopeFor, type SendContract, type Sender } from "./sender.ts";
import type { Serializer } from "./values/serializer.ts";

/** A job or a run that is ready to be stored. */
export interface NewWork<Options> {
  readonly id: string;
  /** The id is someone's own choice, and so may be taken. */
  readonly customId: boolean;
  readonly name: string;
  readonly envelope: string;
  readonly body: string;
  readonly options: Options;
}

export interface IntakeParts<Shape extends z.ZodType> {
  readonly kind: "task" | "workflow";
  readonly queue: string;
  /** Of `send.options`, which is checked again once the hooks have had it. */
  readonly optionsShape: Shape;
  readonly sender: Sender;
  readonly serializer: Serializer;
  readonly results: Results;
  /** Stores the work in order. By place, it gives the name of what already has each id that is taken. */
  add(batch: readonly NewWork<z.output<Shape>>[]): Promise<ReadonlyMap<number, string>>;
}

/** A call's checked options. All but the id, the headers and the metadata go to `send.options`. */
export type IntakeOptions = { [Key in keyof SendOptions | "id"]?: (SendOptions & { id: string })[Key] | undefined };

/** The way in for jobs and runs: from a call, through the send hooks and a batch, to a handle. */
export class Intake<Shape extends z.ZodType> {
  readonly #parts: IntakeParts<Shape>;
  readonly #batcher: Batcher<NewWork<z.output<Shape>>, Handle<never>>;
  readonly #noOptions: z.output<Shape>;

  constructor(parts: IntakeParts<Shape>) {
    this.#parts = parts;
    this.#noOptions = parts.optionsShape.parse({});
    this.#batcher = new Batcher({
      size: (work) => work.body.length + work.envelope.length,
      write: async (batch) => {
        const taken = await parts.add(batch);
        return batch.map((work, place) => this.#receipt(work, taken.get(place)));
      },
    });
  }

  /** Sends one piece of work for each input. `write` takes the place of the engine's own batches. */
  send<Receipt extends { readonly id: string } = Handle<never>>(
    contract: SendContract,
    inputs: readonly unknown[],
    { id, headers, metadata, ...options }: IntakeOptions,
    write = (work: NewWork<z.output<Shape>>) => this.#batcher.add(work) as Promise<unknown> as Promise<Receipt>,
  ): Promise<Receipt[]> {
    if (!Array.isArray(inputs)) throw new UsageError("Expected an array of inputs");
    const { kind, queue, sender } = this.#parts;
    const sends = Array.from(inputs, (input): Draft => {
      const made = id === undefined ? newId() : undefined;
      const envelope = envelopeFor({ headers, metadata });
      return {
        kind,
        queue,
        id: id ?? (made as string),
        name: contract.name,
        input,
        ...envelope,
        options: { ...options },
        [MADE]: made,
      };
    });
    const transport: Transport<Draft, NewWork<z.output<Shape>>, Receipt> = {
      prepare: (send) => this.#prepare(send, contract),
      write,
    };
    return sender.send(sends, transport);
  }

  #prepare(send: Draft, contract: SendContract): MaybePromise<NewWork<z.output<Shape>>> {
    const { sender, serializer, optionsShape } = this.#parts;
    const options = isEmpty(send.options)
      ? this.#noOptions
      : parseOptions(optionsShape, send.options, `"${send.name}"`);
    return sender.pack(send, contract, (body) => {
      const envelope = serializer.encodeEnvelope(send, `the headers of "${send.name}"`);
      return { id: send.id, customId: send.id !== send[MADE], name: send.name, envelope, body, options };
    });
  }

  #receipt({ id, name }: NewWork<unknown>, owner: string | undefined): Handle<never> | Error {
    if (owner !== undefined && owner !== name)
      return new UsageError(`The id "${id}" is taken by "${owner}", so "${name}" was not sent`);
    return new Handle(this.#parts.results, id, owner !== undefined);
  }
}

/** Holds the id that was made for a send, to tell whether a hook has put its own in its place. */
const MADE = Symbol("made");
type Draft = SendCommand & { readonly [MADE]: string | undefined };

function isEmpty(object: object): boolean {
  for (const _ in object) return false;
  return true;
}
