import { setTimeout as sleep } from "node:timers/promises";
import { SendUncertainError, StoreError } from "@scallion/kernel";
import { Deadlines } from "./deadlines.ts";
import { newId } from "./ids.ts";

/**
 * Names one write, so that the store can give a resend the first reply. A store keeps the latest reply for each
 * `line`; a line carries one call at a time, with a rising `number`, so a straggler with a lower one is ignored.
 */
export interface Call {
  readonly line: string;
  readonly number: number;
}

/** A failure that passes, such as a lost connection. The call may or may not have run. */
export class Interruption extends StoreError {}

/** While an old transaction is open, Postgres keeps every version of a line's receipt and reads through them all. */
const CALLS_ON_A_LINE = 500;

/** Hands out calls, on as few lines as are ever in use at once. */
export class Calls {
  readonly #owner = newId();
  readonly #idle: Array<{ readonly line: string; answered: number }> = [];
  #lines = 0;
  #number = 0;

  async make<T>(write: (call: Call) => Promise<T>): Promise<T> {
    const idle = this.#idle.pop() ?? { line: `${this.#owner}:${this.#lines++}`, answered: 0 };
    try {
      const reply = await write({ line: idle.line, number: ++this.#number });
      idle.answered++;
      return reply;
    } finally {
      // Only an answer ends a line, since a call that was given up must be overtaken by the next.
      if (idle.answered < CALLS_ON_A_LINE) this.#idle.push(idle);
    }
  }
}

export function pauseAfter(failures: number): Promise<void> {
  return sleep(Math.min(500, 10 * 2 ** failures));
}

const uncertain = (cause: Error) =>
  new SendUncertainError(`The write may or may not have been stored. ${cause.message}`, { cause });

/** Makes every driver call end: it gives the reply, or throws within the deadline. */
export class Courier {
  readonly deadline: number;
  readonly #calls = new Calls();
  readonly #lateness = () => new Interruption(`The server did not answer within ${this.deadline} ms`);
  readonly #tries = new Deadlines(this.#lateness);
  /** The tries of `read` and `write`, which end at `close`. */
  readonly #persisting = new Deadlines(this.#lateness);
  #closed = false;

  constructor(deadline: number) {
    this.deadline = deadline;
  }

  /** The first contact with a server. It is not retried, so that a wrong address is reported at once. */
  async greet<T>(reply: Promise<T>, ms = this.deadline): Promise<T> {
    try {
      return await this.try(reply, ms);
    } catch (error) {
      throw error instanceof Interruption ? Object.assign(new StoreError(error.message), error) : error;
    }
  }

  /** Makes one try, for callers that have a loop of their own. */
  try<T>(reply: Promise<T>, ms = this.deadline): Promise<T> {
    return this.#tries.watch(reply, performance.now() + ms);
  }

  /** Reads, trying again after each interruption. */
  read<T>(query: () => Promise<T>): Promise<T> {
    return this.#persist(query, (cause) => cause);
  }

  /** Writes, resending under one `Call` after each interruption. */
  write<T>(command: (call: Call) => Promise<T>): Promise<T> {
    return this.#calls.make((call) => this.#persist(() => command(call), uncertain));
  }

  close(): void {
    this.#closed = true;
    // A driver that is closed while it connects never answers, and the deadline's timer would keep the process alive.
    this.#persisting.abandon(() => new Interruption("The engine was closed before the server answered"));
  }

  async #persist<T>(attempt: () => Promise<T>, giveUp: (cause: Error) => Error): Promise<T> {
    const end = performance.now() + this.deadline;
    let interruption: Error | undefined;
    for (let failures = 0; ; failures++) {
      try {
        return await this.#persisting.watch(attempt(), end);
      } catch (error) {
        // A refusal after an interruption says nothing about the try that was interrupted.
        if (!(error instanceof Interruption)) throw interruption ? giveUp(error as Error) : error;
        interruption ??= error;
      }
      if (!this.#closed && performance.now() < end) await pauseAfter(failures);
      if (this.#closed || performance.now() >= end) throw giveUp(interruption);
    }
  }
}
