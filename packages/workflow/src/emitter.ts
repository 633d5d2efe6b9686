import { NotFoundError, type SendCommand } from "@scallion/kernel";
import { Batcher, envelopeFor, newId, type SendContract, type Sender, type Serializer } from "@scallion/runtime";
import type { z } from "zod";
import { DEFAULT_QUEUE } from "./default-queue.ts";
import type { emitOptions } from "./options.ts";
import type { EventVerdict, NewEvent, WorkflowStore } from "./store.ts";
import { tagsOf } from "./tags.ts";

/** An event or a signal that the server has. */
export interface Emitted {
  readonly id: string;
  /** One with its name and id was already there, and this one was dropped. */
  readonly duplicate: boolean;
}

export interface Emission extends z.output<typeof emitOptions> {
  readonly contract: SendContract;
  readonly payload: unknown;
  /** The id of the run that it is a signal for. */
  readonly run?: string;
}

/** The way in for events and signals: from a call, through the send hooks and a batch, to the store. */
export class Emitter {
  readonly #store: WorkflowStore;
  readonly #sender: Sender;
  readonly #serializer: Serializer;
  readonly #batcher: Batcher<NewEvent, EventVerdict>;

  constructor(store: WorkflowStore, sender: Sender, serializer: Serializer) {
    this.#store = store;
    this.#sender = sender;
    this.#serializer = serializer;
    this.#batcher = new Batcher({
      size: (event) => event.body.length + event.envelope.length,
      // A wait takes the earliest, so their order matters.
      maxInFlight: 1,
      write: (events) => store.emit(events),
    });
  }

  /** `write` takes the place of the usual way to store it. */
  async emit(emission: Emission, write?: (event: NewEvent) => Promise<EventVerdict>): Promise<Emitted> {
    const { contract, payload, run, tx, id = newId() } = emission;
    const kind = run === undefined ? "event" : "signal";
    const send: SendCommand = {
      kind,
      queue: DEFAULT_QUEUE,
      id,
      name: contract.name,
      input: payload,
      ...envelopeFor(emission),
      options: {},
    };
    const build = (body: string): NewEvent => {
      const { id, name, input } = send;
      const envelope = this.#serializer.encodeEnvelope(send, `the headers of "${name}"`);
      return { id, name, run, body, envelope, tags: run === undefined ? tagsOf(name, input) : [] };
    };
    const store = async (event: NewEvent): Promise<Emitted> => {
      const [verdict] =
        tx && !write
          ? await this.#store.inside(tx).emit([event])
          : [await (write?.(event) ?? this.#batcher.add(event))];
      if (verdict === "missing" || verdict === "ended") {
        throw new NotFoundError(
          `The signal "${event.name}" was not sent: the run "${run}" ${verdict === "ended" ? "has ended" : "does not exist"}`,
        );
      }
      return { id: event.id, duplicate: verdict === "duplicate" };
    };
    return this.#sender.send(send, { prepare: () => this.#sender.pack(send, contract, build), write: store });
  }
}
