import { UsageError } from "@scallion/kernel";
import {
  Handle,
  openWork,
  parseOptions,
  type Registry,
  type Sender,
  type Serializer,
  storable,
  type WorkInfo,
} from "@scallion/runtime";
import { z } from "zod";
import type { SentBy, Signals, Workflow } from "./contract.ts";
import type { Emitted, Emitter } from "./emitter.ts";
import { openSteps, type StepRecord } from "./history.ts";
import { type EmitOptions, emitOptions, type InTransaction, inTransaction } from "./options.ts";
import { schemaOfSignal } from "./signals.ts";
import type { StoredRun, WorkflowStore } from "./store.ts";

/** All that is stored about a run, but for its steps and its result. */
export interface RunInfo extends Omit<WorkInfo, "progress"> {
  /** What the run last gave to `ctx.setState`. */
  readonly state: unknown;
  /** The run that started it. */
  readonly parent: string | undefined;
  /** How many of its own attempts have failed since its last checkpoint. Those of its steps are not among them. */
  readonly failures: number;
  /** Why it failed, or why it is being undone. */
  readonly error: Error | undefined;
}

export interface RunParts extends Registry<RunInfo> {
  readonly store: WorkflowStore;
  readonly emitter: Emitter;
  readonly sender: Sender;
  readonly serializer: Serializer;
}

const replayOptions = z.strictObject({ from: storable.optional(), input: z.unknown().optional() });

const REFUSALS = {
  open: "it has not ended",
  undoing: "its undos must finish first, so replay it without from",
  "no such step": "its history has no step of that name",
};

/** A run, from any process. */
export class Run<Result = unknown, S extends Signals = Signals> extends Handle<Result, RunInfo> {
  readonly #parts: RunParts;
  readonly #workflow: Workflow | undefined;

  constructor(parts: RunParts, id: string, duplicate: boolean, workflow: Workflow | undefined) {
    super(parts, id, duplicate);
    this.#parts = parts;
    this.#workflow = workflow;
  }

  /** Queues a signal for the run to wait for, now or later. It throws `NotFoundError` if the run has ended. */
  async signal<Name extends keyof S & string>(
    name: Name,
    payload: SentBy<S[Name]>,
    options?: EmitOptions,
  ): Promise<Emitted> {
    const contract = { name, schema: schemaOfSignal(this.#workflow, name) };
    return this.#parts.emitter.emit({
      ...parseOptions(emitOptions, options, "signal()"),
      contract,
      payload,
      run: this.id,
    });
  }

  /** Has the run's undos run, and the children that it waits for cancelled. Gives false if it was already ending. */
  override async cancel(options?: InTransaction): Promise<boolean> {
    const { tx } = parseOptions(inTransaction, options, "cancel()");
    return tx ? this.found(await this.#parts.store.inside(tx).cancel(this.id)) : super.cancel();
  }

  /** What the run last gave to `ctx.setState`. */
  async state(): Promise<unknown> {
    return (await this.info()).state;
  }

  /** Its steps and waits, with their attempts and timings. */
  async steps(): Promise<StepRecord[]> {
    return openSteps(this.found(await this.#parts.store.steps(this.id)), this.#parts.serializer);
  }

  /** Runs it again, if it has ended: from where it failed, or from the operation that `from` names. */
  async replay(options?: { from?: string; input?: unknown }): Promise<void> {
    const { store, sender } = this.#parts;
    const edit = parseOptions(replayOptions, options, "replay()");
    const body = "input" in edit ? await sender.encode((await this.info()).name, edit.input) : undefined;
    const verdict = await store.replay(this.id, edit.from, body);
    if (verdict === "missing") this.found(undefined);
    else if (verdict !== "replayed") throw new UsageError(`Cannot replay the run "${this.id}": ${REFUSALS[verdict]}`);
  }
}

export function openRun(run: StoredRun, serializer: Serializer): RunInfo {
  const { progress, ...info } = openWork(run, serializer);
  return {
    ...info,
    state: progress,
    parent: run.parent,
    failures: run.failures,
    error: run.error === undefined ? undefined : serializer.decodeError(run.error),
  };
}
