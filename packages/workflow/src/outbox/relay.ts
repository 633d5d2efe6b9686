// Carries errands from the outbox to their inlets, and the results of calls back. An errand leaves the outbox only
// after its inlet has it, and a result is released only after Postgres has it, so a crash between any two writes
// repeats a write that a token or a pin makes harmless.
import { type Logger, SendUncertainError, StoreError, UsageError } from "@scallion/kernel";
import { Alarm, type Delivered, detached, type Inlet, looped, type Pins } from "@scallion/runtime";
import { LOOK_AGAIN_IN } from "../chores.ts";
import type { Errand, OutboxStore, Report } from "./store.ts";

export interface RelayParts {
  readonly store: OutboxStore;
  readonly logger: Logger;
  /** Whether it is this process's business to relay. */
  wanted(): boolean;
}

const POLL_EVERY = 1000;
/** How long what a dead relay held stays hidden from the others. */
const LEASE = 3000;
const POSTPONE = 60_000;
const WARN_EVERY = 60_000;

const emptyReport = (): Report => ({ done: [], stalled: [], refused: [] });

export class Relay {
  readonly #parts: RelayParts;
  readonly #inlets = new Map<string, Inlet>();
  /** The queues whose inlet could not be reached, which wait for the next poll. */
  readonly #stalled = new Set<string>();
  readonly #carry = looped(() => this.#carryAll());
  readonly #collect = looped(() => this.#collectSome());
  readonly #alarm = new Alarm(() => this.carrySoon());
  #holder: string | undefined;
  #poll: ReturnType<typeof setInterval> | undefined;
  #quietUntil = 0;

  constructor(parts: RelayParts) {
    this.#parts = parts;
  }

  add(inlet: Inlet): void {
    this.#inlets.set(inlet.address, inlet);
  }

  /** From now on it listens and polls. */
  start(): void {
    if (this.#poll || this.#inlets.size === 0) return;
    const poll = () => {
      this.#stalled.clear();
      this.carrySoon();
      this.#inBackground(this.#collect);
    };
    detached(() => {
      this.#poll = setInterval(poll, POLL_EVERY).unref();
      this.#parts.store.listen(() => this.carrySoon());
    });
    this.carrySoon();
  }

  carrySoon(): void {
    this.#inBackground(this.#carry);
  }

  /** Does all that there is to do now. */
  async catchUp(): Promise<void> {
    if (this.#inlets.size === 0) return;
    await this.#carry();
    await this.#collect();
  }

  stop(): void {
    clearInterval(this.#poll);
    this.#inlets.clear();
  }

  #inBackground(chore: () => Promise<void>): void {
    if (this.#inlets.size > 0 && this.#parts.wanted()) chore().catch((error) => this.#warn(error));
  }

  async #carryAll(): Promise<boolean> {
    let [report, delivered] = [emptyReport(), [] as Delivered[]];
    for (;;) {
      const destinations = this.#parts.wanted() ? [...this.#inlets.keys()] : [];
      const request = { ...report, destinations, skip: [...this.#stalled], lease: LEASE, postpone: POSTPONE };
      const { holder, lookAgain, errands } = await this.#parts.store.exchange(request);
      for (const each of delivered) each.retire();
      if (holder !== this.#holder) this.#becomeHolder(holder);
      if (lookAgain) this.#alarm.set(LOOK_AGAIN_IN);
      if (errands.length === 0) return false;

      [report, delivered] = [emptyReport(), []];
      const run = async (errand: Errand) => {
        try {
          const receipt = await this.#run(errand, holder);
          if (receipt) delivered.push(receipt);
          report.done.push(errand.number);
        } catch (error) {
          report[this.#judge(errand, error)].push(errand.number);
        }
      };
      // A cancel must not overtake what it cancels.
      const cancels = errands.filter(({ kind }) => kind === "cancel");
      await Promise.all(errands.filter(({ kind }) => kind !== "cancel").map(run));
      if (report.stalled.length === 0) await Promise.all(cancels.map(run));
      else report.stalled.push(...cancels.map(({ number }) => number));
    }
  }

  async #run({ destination, kind, token, text }: Errand, holder: string): Promise<Delivered | undefined> {
    const inlet = this.#inlets.get(destination);
    if (!inlet) throw new UsageError("The engine is closed");
    if (kind !== "cancel") return inlet.deliver(text, token, kind === "call" ? holder : undefined);
    await inlet.pins?.cancel(token);
    return undefined;
  }

  #judge({ queue, number }: Errand, err: unknown): "stalled" | "refused" {
    if (err instanceof StoreError || err instanceof SendUncertainError || this.#inlets.size === 0) {
      this.#stalled.add(queue);
      this.#warn(err);
      return "stalled";
    }
    this.#parts.logger.error(
      { err, number },
      `A send to "${queue}" was refused. It stays in the outbox, to be retried`,
    );
    return "refused";
  }

  #becomeHolder(holder: string): void {
    this.#holder = holder;
    for (const { pins } of this.#inlets.values()) pins?.listen(holder, () => this.#inBackground(this.#collect));
    this.#inBackground(this.#collect);
  }

  async #collectSome(): Promise<boolean> {
    const holder = this.#holder;
    if (holder === undefined) return false;
    const collect = async (pins: Pins) => {
      const answers = await pins.take(holder, LEASE);
      if (answers.length === 0) return false;
      const ids = answers.map(({ id }) => id);
      await pins.release(holder, ids, await this.#parts.store.answer(answers));
      return true;
    };
    const found = await Promise.all([...this.#inlets.values()].map(({ pins }) => pins && collect(pins)));
    return found.some(Boolean) && this.#parts.wanted();
  }

  #warn(err: unknown): void {
    if (this.#inlets.size === 0 || performance.now() < this.#quietUntil) return;
    this.#quietUntil = performance.now() + WARN_EVERY;
    this.#parts.logger.warn({ err }, "The outbox could not be relayed, and will be tried again");
  }
}
