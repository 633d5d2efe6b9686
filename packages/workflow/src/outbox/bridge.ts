import { type Logger, UsageError } from "@scallion/kernel";
import { Batcher, type Inlet, newId, parseOptions, type Sent, type Via } from "@scallion/runtime";
import { inTransaction, type Transaction } from "../options.ts";
import { Relay } from "./relay.ts";
import type { OutboxStore, Posted } from "./store.ts";

/** Makes one send, with `via` among its options. */
export type Pack = (via: Via) => Promise<unknown>;

/** What a run can do in another engine. Each call is one of its operations, by its name. */
export interface Crossing {
  /** A step that sends once, however often it is tried, and waits out an outage. */
  send(name: string, inlet: Inlet, pack: Pack): Promise<Sent>;
  /** A durable wait for what `pack` sends, which is cancelled if the run is, or fails. The inlet must have `pins`. */
  call(name: string, inlet: Inlet, pack: Pack): Promise<unknown>;
}

/** A method for ctx, without its first argument. */
export type Operation = (run: Crossing, ...args: never[]) => Promise<unknown>;

/** The sends of one call, on their way through the outbox. */
export interface Posting {
  readonly via: Via;
  /** Whether any of them is committed and has yet to reach its inlet. */
  pending(): Promise<boolean>;
}

/** How other engines are joined to the workflows. The sdk is built on it. */
export interface Bridge {
  /** Has workers relay the outbox to these inlets, and adds these methods to every run's ctx. */
  join(inlets: readonly Inlet[], operations: Readonly<Record<string, Operation>>): void;
  /** For one call, whose sends reach the inlet once if `tx` commits, and never if it does not. */
  outbox(tx: Transaction, inlet: Inlet): Posting;
}

export interface BridgeParts {
  readonly store: OutboxStore;
  readonly logger: Logger;
  working(): boolean;
  reserve(keys: readonly string[]): void;
}

export class OutboxBridge implements Bridge {
  readonly operations = new Map<string, Operation>();
  readonly relay: Relay;
  readonly #parts: BridgeParts;
  readonly #addresses = new Set<string>();
  /** This process has used the outbox, and so helps to empty it even if it runs no worker. */
  #posted = false;

  constructor(parts: BridgeParts) {
    this.#parts = parts;
    this.relay = new Relay({ ...parts, wanted: () => this.#posted || parts.working() });
  }

  /** Delivers what this process has posted, before it closes. */
  async flush(): Promise<void> {
    if (this.#posted) await this.relay.catchUp();
  }

  join(inlets: readonly Inlet[], operations: Readonly<Record<string, Operation>>): void {
    this.#parts.reserve(Object.keys(operations));
    for (const [key, operation] of Object.entries(operations)) this.operations.set(key, operation);
    for (const inlet of inlets) {
      this.#addresses.add(inlet.address);
      this.relay.add(inlet);
    }
  }

  outbox(tx: Transaction, { address }: Inlet): Posting {
    parseOptions(inTransaction, { tx }, "the outbox");
    const numbers: number[] = [];
    if (!this.#addresses.has(address)) throw new UsageError(`Nothing relays to ${address}. Join it first`);
    const { store } = this.#parts;
    const batcher = new Batcher<Posted, undefined>({
      size: ({ text }) => text.length,
      maxInFlight: 1,
      write: async (parcels) => {
        numbers.push(...(await store.post(tx, parcels)));
        this.#posted = true;
        this.relay.start();
        return [];
      },
    });
    return {
      via: ({ queue, text }) => batcher.add({ destination: address, queue, token: newId(), text }),
      pending: () => store.has(numbers),
    };
  }
}
