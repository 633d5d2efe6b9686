import type { SendCommand } from "@scallion/kernel";
import { Batcher, envelopeFor, newId, type Sender, type Serializer, type sendOptions } from "@scallion/runtime";
import type { z } from "zod";
import type { WorkflowEvent } from "./contract.ts";
import type { NewEvent, WorkflowStore } from "./store.ts";
import { tagsOf } from "./tags.ts";

/** An event that the server has. */
export interface Emitted {
  readonly id: string;
}

/** The way in for events: from a call, through the send hooks and a batch, to the store. */
export class Emitter {
  readonly #queue: string;
  readonly #sender: Sender;
  readonly #serializer: Serializer;
  readonly #batcher: Batcher<NewEvent, Emitted>;

  constructor(queue: string, store: WorkflowStore, sender: Sender, serializer: Serializer) {
    this.#queue = queue;
    this.#sender = sender;
    this.#serializer = serializer;
    this.#batcher = new Batcher({
      size: (event) => event.body.length + event.envelope.length,
      // The store takes them one call at a time, and a wait takes the earliest, so their order matters.
      maxInFlight: 1,
      write: (events) => store.emit(events).then(() => events.map(({ id }) => ({ id }))),
    });
  }

  async emit(event: WorkflowEvent, payload: unknown, settings: z.output<typeof sendOptions>): Promise<Emitted> {
    const send: SendCommand = {
      kind: "event",
      queue: this.#queue,
      id: newId(),
      name: event.name,
      input: payload,
      ...envelopeFor(settings),
      options: {},
    };
    const build = (body: string): NewEvent => {
      const { id, name, input } = send;
      return {
        id,
        name,
        body,
        tags: tagsOf(name, input),
        envelope: this.#serializer.encodeEnvelope(send, `the headers of "${name}"`),
      };
    };
    const [emitted] = await this.#sender.send([send], {
      prepare: () => this.#sender.pack(send, { name: event.name, schema: event.payload }, build),
      write: (prepared: NewEvent) => this.#batcher.add(prepared),
    });
    return emitted as Emitted;
  }
}
