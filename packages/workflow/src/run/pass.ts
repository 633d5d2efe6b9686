import { createHash } from "node:crypto";
import {
  CancelledError,
  type Ctx,
  ExpiredError,
  NotFoundError,
  PermanentError,
  WaitTimeoutError,
} from "@scallion/kernel";
import { ambient, type Frame } from "@scallion/kernel/engine";
import { checkName, type Intake, type Limits, type Order, type Serializer } from "@scallion/runtime";
import type { Workflow } from "../contract.ts";
import type { Emitter } from "../emitter.ts";
import type { Operation } from "../outbox/bridge.ts";
import type { Relay } from "../outbox/relay.ts";
import { type ClaimedRun, type Entry, type OperationKind, operationOf, type Slot, type Wait } from "../store.ts";
import { StepsInFlight } from "./attempt.ts";
import type { Invoked } from "./context.ts";
import type { Journal } from "./journal.ts";
import type { Unwinder } from "./undo.ts";

/** What the runs of one engine share. */
export interface Toolkit {
  readonly serializer: Serializer;
  readonly limits: Limits;
  readonly intake: Intake<Invoked>;
  readonly emitter: Emitter;
  readonly relay: Pick<Relay, "carrySoon">;
  readonly operations: ReadonlyMap<string, Operation>;
  /** Checks a contract and the options for starting it. */
  order(workflow: Workflow, options: unknown, where: string): Order;
}

export interface PassHost {
  readonly ctx: Ctx;
  readonly workflow: Workflow;
  aroundStep(slot: Slot, run: () => Promise<unknown>): Promise<unknown>;
  stepFailed(slot: Slot, error: unknown, delay: number | undefined): void;
  /** The code and the history disagree, in a way that only a deploy can mend. */
  park(reason: string): void;
}

export const never = (): Promise<never> => new Promise(() => {});

/** It is no literal, for the reason that `ClaimedItem` gives: one in the old generation would keep its whole run alive. */
class Part implements Frame {
  readonly ctx: Ctx;

  constructor(ctx: Ctx) {
    this.ctx = ctx;
  }
}

/** One pass of a handler over its run: what all its operations share. */
export class Pass {
  readonly run: ClaimedRun;
  readonly journal: Journal;
  readonly host: PassHost;
  readonly toolkit: Toolkit;
  readonly steps = new StepsInFlight();
  /** The stored errors that were thrown into the handler, each with the operation that it came from. */
  readonly memoised = new Map<unknown, Slot>();
  /** Set if the handler is replayed only to run its undos. */
  unwinder: Unwinder | undefined;
  #begun = false;
  readonly #stepFrame: Frame;
  readonly #handlerFrame: Frame;
  readonly #used = new Set<string>();
  readonly #recordedKinds = new Map<string, string>();
  #timesUndone: Map<string, number> | undefined;

  constructor(run: ClaimedRun, journal: Journal, host: PassHost, toolkit: Toolkit) {
    this.run = run;
    this.journal = journal;
    this.host = host;
    this.toolkit = toolkit;
    this.#stepFrame = new Part(host.ctx);
    this.#handlerFrame = new Part(host.ctx);
    for (const { name, kind } of [...run.history, ...run.waits]) {
      if (kind !== "undone") this.#recordedKinds.set(name, operationOf(kind));
      else this.#timesUndone = (this.#timesUndone ?? new Map()).set(name, (this.#timesUndone?.get(name) ?? 0) + 1);
    }
  }

  /** Whether the code that asks belongs to one of its steps. */
  get inStep(): boolean {
    return ambient.getStore() === this.#stepFrame;
  }

  begin(handler: () => unknown): unknown {
    this.#begun = true;
    return ambient.run(this.#handlerFrame, handler);
  }

  asStep<T>(body: () => T): T {
    return ambient.run(this.#stepFrame, body);
  }

  /** Checks an operation's name, and says whether it may go on. */
  admit(name: string, kind: OperationKind): boolean {
    const { limits } = this.toolkit;
    this.assertOutsideStep(name);
    if (!this.#begun || (!this.journal.open && ambient.getStore() !== this.#handlerFrame)) {
      throw new PermanentError(`"${name}" was called outside the handler. Middleware cannot take steps or wait`);
    }
    if (!this.journal.open) return false;
    if (typeof name !== "string")
      throw new PermanentError('Each step, wait and call takes a name first, as in ctx.step("charge", charge)');
    checkName("A step's name", name, limits.name);
    if (this.#used.has(name))
      throw new PermanentError(`The name "${name}" is used twice in one run. In a loop, add the index to it`);
    if (this.#used.size >= limits.steps)
      throw new PermanentError(`The run is over the limit of ${limits.steps} steps (limits.steps)`);
    this.#used.add(name);
    const recorded = this.#recordedKinds.get(name) ?? kind;
    if (recorded !== kind)
      this.host.park(`"${name}" is of the kind "${recorded}" in its history, and "${kind}" in the code`);
    return recorded === kind;
  }

  assertOutsideStep(name: string): void {
    if (this.inStep) throw new PermanentError(`"${name}" was called inside a step. Call it from the handler itself`);
  }

  /** Begins a wait, unless it has begun or the run is being undone, and gives its outcome. */
  wait(wait: Wait): Promise<Entry> {
    if (!this.unwinder || wait.kind === "undo-backoff") this.journal.begin(wait);
    return this.journal.outcomeOf(wait);
  }

  /** A hash, because APIs limit the length. The time tells this run from a deleted one that had its id. */
  idempotencyKeyOf({ name, kind }: Pick<Slot, "name" | "kind">): string {
    const parts = [this.run.id, this.run.createdAt, name, kind, this.#timesUndone?.get(name) ?? 0];
    return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);
  }

  /** Gives an entry's value, or throws its error. */
  unpack(entry: Entry): unknown {
    if (entry.status === "completed")
      return this.toolkit.serializer.decode(entry.value, `the result of "${entry.name}"`);
    const error = errorOf(entry, this.toolkit.serializer);
    this.memoised.set(error, entry);
    throw error;
  }
}

export function errorOf({ name, kind, status, value }: Entry, serializer: Serializer): Error {
  const awaited = `The ${kind === "call" ? "job" : "run"} that "${name}" waited for`;
  if (status === "timed-out") return new WaitTimeoutError(`Nothing came for "${name}" within its timeout`);
  if (status === "cancelled") return new CancelledError(`${awaited} was cancelled`);
  if (status === "expired") return new ExpiredError(`${awaited} expired`);
  if (status === "missing") return new NotFoundError(`${awaited} does not exist, or was deleted`);
  if (status === "taken") return new PermanentError(`The id for the child run of "${name}" is taken by another run`);
  return serializer.decodeError(value);
}
