// `ctx.step`, and the attempts that steps and undos share.
import { PermanentError } from "@scallion/kernel";
import { orRejection } from "@scallion/kernel/engine";
import { callback, parseOptions, type RetryPolicy, retryDelay, retryOptions } from "@scallion/runtime";
import type { z } from "zod";
import type { Entry, Slot } from "../store.ts";
import { StepAttempt } from "./attempt.ts";
import type { Step } from "./context.ts";
import { never, type Pass } from "./pass.ts";

export type Body = (step: Step) => unknown;

const stepOptions = retryOptions.extend({
  undo: callback<(result: unknown, step: Step) => unknown>().optional(),
});
export interface StepSettings extends z.output<typeof stepOptions> {
  /** For a step that sends: what to note of its result, beside it. */
  readonly branchOf?: (result: unknown) => string;
}

const DEFAULT_SETTINGS = stepOptions.parse({});

export function step(pass: Pass, name: string, body: Body, options?: unknown): Promise<unknown> {
  if (!pass.admit(name, "step")) return never();
  if (typeof body !== "function") throw new PermanentError(`ctx.step("${name}") takes a function`);
  const settings = options === undefined ? DEFAULT_SETTINGS : parseOptions(stepOptions, options, `ctx.step("${name}")`);
  if (settings.undo) pass.unwinder?.meet(name, body, settings);
  return persist(pass, { name, kind: "step", attempt: 1 }, body, settings, !pass.unwinder);
}

/** Makes each attempt from `slot` on that the journal does not have, and gives the last one's outcome. */
export function persist(pass: Pass, slot: Slot, body: Body, settings: StepSettings, mayRun = true): Promise<unknown> {
  const { journal } = pass;
  if (mayRun && !journal.has(slot)) void attemptOnce(pass, slot, body, settings);
  return journal.outcomeOf(slot).then((entry) => {
    // A deploy has given it an undo since it ran, which the store must know of.
    if (entry.status === "completed" && mayRun && hasUndo(slot, settings) && !journal.has(intentOf(slot)))
      journal.append(intentOf(slot));
    if (entry.status !== "retrying" && entry.status !== "aborted") return pass.unpack(entry);
    const again = () => persist(pass, { ...slot, attempt: slot.attempt + 1 }, body, settings, mayRun);
    // The pause began with the failure, unless the run has since been replayed from the dead letters.
    return entry.status === "retrying" ? pass.wait(backoffOf(slot, 0)).then(again) : again();
  });
}

const hasUndo = ({ kind }: Slot, { undo }: StepSettings) => kind === "step" && undo !== undefined;

const intentOf = (slot: Slot): Entry => ({ ...slot, kind: "intent", status: "completed", value: "" });
const backoffOf = (slot: Slot, delay: number) =>
  ({ ...slot, kind: slot.kind === "undo" ? "undo-backoff" : "backoff", branches: [{ delay }] }) as const;

/** Never rejects: whatever the step does becomes an entry. */
async function attemptOnce(pass: Pass, slot: Slot, body: Body, settings: StepSettings): Promise<void> {
  const { journal, host, toolkit } = pass;
  const { name, kind, attempt } = slot;
  const undoable = hasUndo(slot, settings);
  // It has an intent and no outcome, so an earlier try may have gone through.
  let inDoubt = undoable && journal.has(intentOf(slot));
  let returned: { readonly result: unknown } | undefined;
  const step = new StepAttempt(slot, pass);
  const start = performance.now();
  journal.enter(undoable);
  try {
    if (undoable && !inDoubt) await journal.store({ entry: intentOf(slot) });
    const result = await host.aroundStep(slot, () => step.limit(execute(pass, step, body), settings.timeout));
    if (undoable) returned = { result };
    // An undo's result is of no use, and must not fail an undo that has happened.
    const value = kind === "undo" ? "" : toolkit.serializer.encode(result, `the result of the step "${name}"`);
    const took = Math.round(performance.now() - start);
    journal.append({ name, kind, attempt, status: "completed", value, took, branch: settings.branchOf?.(result) });
  } catch (error) {
    inDoubt = returned
      ? !(await undoAtOnce(pass, slot, returned.result, settings))
      : inDoubt && !(error instanceof PermanentError);
    if (!journal.halted)
      recordFailure(pass, { ...slot, took: Math.round(performance.now() - start) }, error, settings, inDoubt);
  } finally {
    journal.leave(undoable);
  }
}

/** For a result that cannot be stored, and so could never reach the undo later. Says whether the undo succeeded. */
async function undoAtOnce(pass: Pass, slot: Slot, result: unknown, { undo }: StepSettings): Promise<boolean> {
  try {
    await pass.asStep(async () => undo?.(result, new StepAttempt({ ...slot, kind: "undo" }, pass)));
    pass.journal.append({ ...slot, kind: "undone", status: "completed", value: "" });
    return true;
  } catch (error) {
    pass.host.stepFailed({ ...slot, kind: "undo" }, error, undefined);
    return false;
  }
}

function execute(pass: Pass, step: StepAttempt, body: Body): Promise<unknown> {
  const running = orRejection(() => {
    pass.steps.add(step);
    return Promise.resolve(pass.asStep(() => body(step)));
  });
  const stopped = () => pass.steps.delete(step);
  running.then(stopped, stopped);
  return running;
}

function recordFailure(
  { journal, host, toolkit, steps, unwinder }: Pass,
  slot: Omit<Entry, "status" | "value">,
  error: unknown,
  policy: RetryPolicy,
  inDoubt: boolean,
): void {
  if (inDoubt && unwinder) {
    unwinder.staysInDoubt(error);
    return;
  }
  const value = toolkit.serializer.encodeError(error);
  const delay =
    steps.aborted || (unwinder && slot.kind === "step")
      ? undefined
      : retryDelay(policy, slot.attempt, error, host.ctx.logger);
  if (!steps.aborted) host.stepFailed(slot, error, delay);
  if (delay === undefined) journal.append({ ...slot, status: steps.aborted ? "aborted" : "failed", value });
  else journal.append({ ...slot, status: "retrying", value }, backoffOf(slot, delay));
  // A failure now says nothing of that earlier try, so the doubt passes to the next attempt, or to the undoing.
  if (inDoubt) journal.append(intentOf({ name: slot.name, kind: "step", attempt: slot.attempt + 1 }));
}
