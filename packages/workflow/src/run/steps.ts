// `ctx.step`, and the attempts that steps and undos share.
import { PermanentError } from "@scallion/kernel";
import { parseOptions, type RetryPolicy, retryDelay, retryOptions } from "@scallion/runtime";
import { z } from "zod";
import type { Entry, Slot } from "../store.ts";
import type { Step } from "./context.ts";
import { insideStep, never, type Pass } from "./pass.ts";
import { StepAttempt } from "./step.ts";

type Body = (step: Step) => unknown;

const stepOptions = retryOptions.extend({
  undo: z
    .custom<(result: unknown, step: Step) => unknown>((value) => typeof value === "function", "expected a function")
    .optional(),
});
export type StepSettings = z.output<typeof stepOptions>;

const DEFAULT_SETTINGS = stepOptions.parse({});

export function step(pass: Pass, name: string, body: Body, options?: unknown): Promise<unknown> {
  if (!pass.admit(name, "step")) return never();
  if (typeof body !== "function") throw new PermanentError(`ctx.step("${name}") takes a function`);
  const settings = options === undefined ? DEFAULT_SETTINGS : parseOptions(stepOptions, options, `ctx.step("${name}")`);
  if (settings.undo) pass.unwinder?.meet(name, settings);
  return persist(pass, "step", name, body, settings);
}

/** Makes each attempt that the journal does not have, and gives the last one's outcome. */
export async function persist(
  pass: Pass,
  kind: "step" | "undo",
  name: string,
  body: Body,
  settings: StepSettings,
): Promise<unknown> {
  const { journal, unwinder } = pass;
  for (let attempt = 1; ; attempt++) {
    const slot = { name, kind, attempt };
    // While undoing, a step runs only if a crash left it in doubt. Its key makes that safe, and its undo needs the result.
    const mayRun = !unwinder || kind === "undo" || journal.has(intentOf(slot));
    if (mayRun && !journal.has(slot)) void attemptOnce(pass, slot, body, settings);
    const entry = await journal.outcomeOf(slot);
    // The pause began with the failure, unless the run has since been replayed from the dead letters.
    if (entry.status === "retrying") await pass.wait(backoffOf(slot, 0));
    else if (entry.status !== "aborted") return pass.unpack(entry);
  }
}

const intentOf = (slot: Slot): Entry => ({ ...slot, kind: "intent", status: "completed", value: "" });
const backoffOf = (slot: Slot, delay: number) =>
  ({ ...slot, kind: slot.kind === "undo" ? "undo-backoff" : "backoff", branches: [{ delay }] }) as const;

/** Never rejects: whatever the step does becomes an entry. */
async function attemptOnce(pass: Pass, slot: Slot, body: Body, settings: StepSettings): Promise<void> {
  const { journal, host, toolkit } = pass;
  const { name, kind, attempt } = slot;
  const undoable = kind === "step" && settings.undo !== undefined;
  const [step, start] = [new StepAttempt(slot, pass), performance.now()];
  journal.enter(undoable);
  try {
    if (undoable && !journal.has(intentOf(slot))) await journal.store({ entry: intentOf(slot) });
    const info = { name, attempt, undo: kind === "undo", ctx: host.ctx };
    const result = await host.aroundStep(info, () => step.limit(execute(pass, step, body), settings.timeout));
    // An undo's result is of no use, and must not fail an undo that has happened.
    const value = kind === "undo" ? "" : toolkit.serializer.encode(result, `the result of the step "${name}"`);
    journal.append({ name, kind, attempt, status: "completed", value, took: Math.round(performance.now() - start) });
  } catch (error) {
    if (!journal.halted) recordFailure(pass, { ...slot, took: Math.round(performance.now() - start) }, error, settings);
  } finally {
    journal.leave(undoable);
  }
}

async function execute(pass: Pass, step: StepAttempt, body: Body): Promise<unknown> {
  pass.steps.add(step);
  try {
    return await insideStep.run(pass, body, step);
  } finally {
    pass.steps.delete(step);
  }
}

function recordFailure(
  { journal, host, toolkit, steps, unwinder }: Pass,
  slot: Omit<Entry, "status" | "value">,
  error: unknown,
  policy: RetryPolicy,
): void {
  const value = toolkit.serializer.encodeError(error);
  if (steps.aborted) journal.append({ ...slot, status: "aborted", value });
  else if (unwinder && slot.kind === "step" && !(error instanceof PermanentError)) unwinder.staysInDoubt(error);
  else {
    const delay = retryDelay(policy, slot.attempt, error, host.ctx.logger);
    host.stepFailed(slot, error, delay);
    if (delay === undefined) journal.append({ ...slot, status: "failed", value });
    else journal.append({ ...slot, status: "retrying", value }, backoffOf(slot, delay));
  }
}
