import type { Headers } from "./context.ts";
import { SendUncertainError, StoreError, UsageError } from "./errors.ts";
import { around, type Layer } from "./onion.ts";
import type { Plugin } from "./plugin.ts";
import { isThenable, type MaybePromise } from "./promises.ts";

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

/**
 * Takes sends through their hooks, concurrently. Nothing is written until every one has reached the centre and
 * proved valid, so one refusal rejects the call with nothing sent.
 */
export function sendThrough<S extends Send, Prepared, Receipt extends { readonly id: string }>(
  layers: readonly Layer<Send>[],
  sends: readonly S[],
  transport: Transport<S, Prepared, Receipt>,
): Promise<Receipt[]> {
  if (layers.length === 0) return sendDirectly(sends, transport);
  return sends.length === 1 ? sendAlone(layers, sends[0] as S, transport) : sendHooked(layers, sends, transport);
}

function prepare<S extends Send, Prepared>(
  send: S,
  transport: Transport<S, Prepared, unknown>,
): MaybePromise<Prepared> {
  try {
    return transport.prepare(send);
  } catch (error) {
    return Promise.reject(error);
  }
}

/** With no hooks, a send needs no chain and no gate, and promises only where a schema does. */
async function sendDirectly<S extends Send, Prepared, Receipt>(
  sends: readonly S[],
  transport: Transport<S, Prepared, Receipt>,
): Promise<Receipt[]> {
  const prepared = sends.map((send) => prepare(send, transport));
  const valid = prepared.some(isThenable) ? await Promise.all(prepared) : (prepared as Prepared[]);
  const writes = valid.map((item) => transport.write(item));
  return writes.length === 1 ? [await (writes[0] as Promise<Receipt>)] : allOrFirstFailure(writes);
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

/**
 * Takes one send through the hooks to `centre`, and gives what that came to: a hook may catch a failure, but cannot
 * make it look as if the server had the item.
 */
async function passHooks<Receipt extends { readonly id: string }>(
  layers: readonly Layer<Send>[],
  send: Send,
  centre: () => Promise<Receipt>,
): Promise<[Receipt]> {
  let own: Promise<Receipt> | undefined;
  let receipt: Receipt | undefined;
  await around(layers, send, () => {
    own = centre();
    return own.then((stored) => {
      receipt = stored;
      return stored.id;
    });
  });
  if (!own) throw new UsageError(`An aroundSend hook returned without calling next(): "${send.name}" was not sent`);
  return [receipt ?? (await own)];
}

/** With no others to wait for, it needs no gate. */
function sendAlone<S extends Send, Prepared, Receipt extends { readonly id: string }>(
  layers: readonly Layer<Send>[],
  send: S,
  transport: Transport<S, Prepared, Receipt>,
): Promise<Receipt[]> {
  return passHooks(layers, send, () => {
    const prepared = prepare(send, transport);
    return isThenable(prepared) ? prepared.then((valid) => transport.write(valid)) : transport.write(prepared);
  });
}

async function sendHooked<S extends Send, Prepared, Receipt extends { readonly id: string }>(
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
    return passHooks(layers, send, () => centre().catch(refuse)).then(([receipt]) => receipt, refuse);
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
