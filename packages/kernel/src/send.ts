import type { Headers } from "./context.ts";
import { SendUncertainError, StoreError, UsageError } from "./errors.ts";
import { failed, follow, type Layer, type Leave, Onion, type Result, settling, succeeded } from "./onion.ts";
import type { Plugin } from "./plugin.ts";
import { isThenable, type MaybePromise, orRejection } from "./promises.ts";

interface Outgoing {
  /** Absent only from a publish, whose id the server assigns. */
  id: string | undefined;
  name: string;
  input: unknown;
  headers: Headers;
  metadata: unknown;
  /** The rest of the call's options, such as `delay`. */
  options: Record<string, unknown>;
  /** The name of the schedule, when one of its ticks is the sender. */
  readonly schedule?: string | undefined;
}

/** A job, run, event or signal on its way to its store. */
export interface SendCommand extends Outgoing {
  readonly kind: "task" | "workflow" | "event" | "signal";
  /** The queue that it is sent to. */
  readonly queue: string;
  id: string;
}

/** A message on its way to a stream. `stream` and `body` are other names for `name` and `input`. */
export interface PublishCommand extends Outgoing {
  readonly kind: "message";
  stream: string;
  body: unknown;
  maxlen: number | undefined;
  approximate: boolean;
}

/** What send hooks see, and may change. */
export type Send = SendCommand | PublishCommand;

/** The engine's two halves of a send. */
export interface Transport<S extends Send, Prepared, Receipt> {
  /** Validates and encodes a send as the hooks left it. It writes nothing. */
  prepare(send: S): MaybePromise<Prepared>;
  /** Resolves once the server has the item. */
  write(prepared: Prepared): Promise<Receipt>;
}

type Identified = { readonly id: string };

/** Takes one send through its hooks, and tells `leave` of its receipt or its failure. */
export function sendAlone<S extends Send, Prepared>(
  layers: readonly Layer<Send>[],
  send: S,
  transport: Transport<S, Prepared, Identified>,
  leave: Leave,
): void {
  new Passage(layers, send, () => {
    const prepared = transport.prepare(send);
    return isThenable(prepared) ? prepared.then((valid) => transport.write(valid)) : transport.write(prepared);
  }).run(leave);
}

/**
 * Takes sends through their hooks, concurrently. Nothing is written until every one has reached the centre and
 * proved valid, so one refusal rejects the call with nothing sent.
 */
export function sendTogether<S extends Send, Prepared, Receipt extends Identified>(
  layers: readonly Layer<Send>[],
  sends: readonly S[],
  transport: Transport<S, Prepared, Receipt>,
): Promise<Receipt[]> {
  return layers.length === 0 ? sendDirectly(sends, transport) : sendHooked(layers, sends, transport);
}

/** With no hooks, a send needs no chain and no gate, and promises only where a schema does. */
async function sendDirectly<S extends Send, Prepared, Receipt>(
  sends: readonly S[],
  transport: Transport<S, Prepared, Receipt>,
): Promise<Receipt[]> {
  const prepared = sends.map((send) => orRejection(() => transport.prepare(send)));
  const valid = prepared.some(isThenable) ? await Promise.all(prepared) : (prepared as Prepared[]);
  return allOrFirstFailure(valid.map((item) => transport.write(item)));
}

/** Unlike `Promise.all`, it leaves no write in flight behind its caller's back. */
async function allOrFirstFailure<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  const outcomes = await Promise.allSettled(promises);
  return outcomes.map((settled) => {
    if (settled.status === "fulfilled") return settled.value;
    const { reason: cause } = settled;
    // A StoreError promises that nothing was stored, and a large call is several writes.
    const mayBeStored = (other: PromiseSettledResult<T>) =>
      other.status === "fulfilled" || other.reason instanceof SendUncertainError;
    if (!(cause instanceof StoreError && outcomes.some(mayBeStored))) throw cause;
    throw new SendUncertainError(`Part of the call may have been stored. ${cause.message}`, { cause });
  });
}

/** One send's way through the hooks to `centre`. A hook may catch a failure, but cannot make it look like a success. */
class Passage extends Onion<Send> {
  protected readonly subject: Send;
  protected readonly layers: readonly Layer<Send>[];
  readonly #centre: () => Promise<Identified>;
  #own: Result | undefined;

  constructor(layers: readonly Layer<Send>[], send: Send, centre: () => Promise<Identified>) {
    super();
    this.layers = layers;
    this.subject = send;
    this.#centre = centre;
  }

  run(leave: Leave): void {
    this.enter(0, (result) => leave(result.failed ? result : (this.#own ?? failed(this.#unsent()))));
  }

  protected core(leave: Leave): void {
    follow(orRejection(this.#centre), (own) => {
      this.#own = own;
      leave(own.failed ? own : succeeded((own.value as Identified).id));
    });
  }

  #unsent(): Error {
    return new UsageError(`An aroundSend hook returned without calling next(): "${this.subject.name}" was not sent`);
  }
}

function sendHooked<S extends Send, Prepared, Receipt extends Identified>(
  layers: readonly Layer<Send>[],
  sends: readonly S[],
  transport: Transport<S, Prepared, Receipt>,
): Promise<Receipt[]> {
  const gate = new Gate(sends.length);
  const writes: Promise<Receipt>[] = [];

  const refuse = (error: unknown): never => {
    gate.close(error);
    throw error;
  };

  const pass = (send: S, index: number): Promise<Receipt> => {
    const centre = async (): Promise<Receipt> => {
      const prepared = await transport.prepare(send);
      // Whoever opens the gate writes for all, so that items are written in the order they were given.
      await gate.arrive(index, () => {
        writes[index] = transport.write(prepared);
      });
      return writes[index] as Promise<Receipt>;
    };
    const passage = new Passage(layers, send, () => centre().catch(refuse));
    return new Promise<Receipt>((resolve, reject) => passage.run(settling(resolve, reject))).catch(refuse);
  };

  return allOrFirstFailure(sends.map(pass)).catch((error) => Promise.reject(gate.refusal ? gate.refusal.error : error));
}

/** Holds arrivals until all are there, or until one is refused. */
class Gate {
  refusal: { readonly error: unknown } | undefined;
  readonly #arrivals: Array<() => void> = [];
  readonly #opened: Promise<void>;
  #missing: number;
  #open!: () => void;
  #refuse!: (error: unknown) => void;

  constructor(count: number) {
    this.#missing = count;
    this.#opened = new Promise((resolve, reject) => {
      this.#open = resolve;
      this.#refuse = reject;
    });
    this.#opened.catch(() => {});
  }

  arrive(index: number, onOpen: () => void): Promise<void> {
    this.#arrivals[index] = onOpen;
    if (!this.refusal && --this.#missing === 0) {
      for (const arrival of this.#arrivals) arrival();
      this.#open();
    }
    return this.#opened;
  }

  close(error: unknown): void {
    if (this.#missing === 0) return;
    this.refusal ??= { error };
    this.#refuse(error);
  }
}

/** The flat form of `aroundSend`: `fn` may change the send, and a throw refuses it. */
export function onEnqueue(fn: (send: Send) => unknown): Plugin {
  return {
    name: "onEnqueue",
    async aroundSend(send, next) {
      await fn(send);
      return next();
    },
  };
}
