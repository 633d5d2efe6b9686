// The operations that start other runs or emit events. Each send has an id that a replay makes again.
import { UsageError } from "@scallion/kernel";
import { checkContract, type NewWork, type Order, parseOptions } from "@scallion/runtime";
import { z } from "zod";
import type { Workflow, WorkflowEvent } from "../contract.ts";
import { eventOptions } from "../options.ts";
import type { Branch, NewRun, OperationKind, Slot } from "../store.ts";
import { never, type Pass } from "./pass.ts";
import { step } from "./steps.ts";

/** With more waits pending than this, a replay is costly, so the ends of children are gathered for a while. */
const FEW_WAITS = 50;

const invokeManyOptions = z.looseObject({
  settled: z.boolean().default(false),
  id: z.never("expected none, since each child has its own").optional(),
});

/** It starts with the parent's time, so that children sit together in an index. */
const childId = (pass: Pass, name: string) =>
  pass.run.createdAt.toString(36).padStart(9, "0") + pass.idempotencyKeyOf({ name, kind: "child" }).slice(0, 23);

export function emit(
  pass: Pass,
  name: string,
  event: WorkflowEvent,
  payload: unknown,
  options: unknown,
): Promise<unknown> {
  checkContract(event, "event", "defineEvent");
  const settings = parseOptions(eventOptions, options, `ctx.emit("${name}")`);
  const contract = { name: event.name, schema: event.payload };
  return step(pass, name, async ({ idempotencyKey }) => {
    const emitted = await pass.toolkit.emitter.emit({
      ...settings,
      id: settings.id ?? idempotencyKey,
      contract,
      payload,
    });
    // Under its own key it can duplicate only an earlier try of itself.
    return { id: emitted.id, duplicate: emitted.duplicate && settings.id !== undefined };
  });
}

export function invoke(
  pass: Pass,
  name: string,
  workflow: Workflow,
  input: unknown,
  options: unknown,
): Promise<unknown> {
  const { intake } = pass.toolkit;
  const order = pass.toolkit.order(workflow, options, `ctx.invoke("${name}")`);
  return step(pass, name, async () => {
    const ownId = childId(pass, name);
    const write = (run: NewWork) => intake.write({ ...run, parent: pass.run.id } as NewRun);
    const run = await intake.send(intake.draft({ ...order, id: order.id ?? ownId }, input), write);
    return { id: run.id, duplicate: run.duplicate && run.id !== ownId };
  });
}

export function invokeAndWait(
  pass: Pass,
  name: string,
  workflow: Workflow,
  input: unknown,
  options: unknown,
): Promise<unknown> {
  return child(pass, name, pass.toolkit.order(workflow, options, `ctx.invokeAndWait("${name}")`), input);
}

export async function invokeManyAndWait(
  pass: Pass,
  name: string,
  workflow: Workflow,
  inputs: unknown,
  options: unknown,
): Promise<unknown> {
  const where = `ctx.invokeManyAndWait("${name}")`;
  const { settled, ...rest } = parseOptions(invokeManyOptions, options, where);
  const order = pass.toolkit.order(workflow, rest, where);
  if (!Array.isArray(inputs)) throw new UsageError(`${where} takes an array of inputs`);
  const children = Array.from(inputs, (input, index) => child(pass, `${name}[${index}]`, order, input, name));
  const outcomes = Promise.allSettled(children);
  // `Promise.all` has the failure that was recorded first, and a replay forgets all from that one on.
  return settled ? outcomes : Promise.all(children).finally(() => outcomes);
}

/** A child of a named `brood` does not wake its parent until the whole brood has ended. */
function child(pass: Pass, name: string, order: Order, input: unknown, brood?: string): Promise<unknown> {
  const { journal, toolkit } = pass;
  return sendAndWait(pass, { name, kind: "child", attempt: 1 }, (begin) => {
    const write = async (work: NewWork) => {
      const patience = journal.waiting > FEW_WAITS ? journal.waiting : 0;
      const run: NewRun = {
        ...work,
        parent: pass.run.id,
        brood: brood ?? "",
        patience: brood === undefined ? patience : undefined,
      };
      await begin({ child: run });
      return run;
    };
    return toolkit.intake.send(toolkit.intake.draft({ ...order, id: order.id ?? childId(pass, name) }, input), write);
  });
}

/** Waits for something that is sent as the wait is stored. `send` takes it through the hooks, and then to `begin`. */
export async function sendAndWait(
  pass: Pass,
  slot: Slot & { readonly kind: OperationKind },
  send: (begin: (branch: Branch) => Promise<void>) => Promise<unknown>,
): Promise<unknown> {
  if (!pass.admit(slot.name, slot.kind)) return never();
  const { journal } = pass;
  // Asked for first, so that it takes its turn however long the send hooks take to return.
  const outcome = journal.outcomeOf(slot);
  if (journal.has(slot) || pass.unwinder) return pass.unpack(await outcome);

  const sent = send((branch) => journal.store({ wait: { ...slot, branches: [branch] } }));
  const refusal = journal.during(sent).then(never, (error) => (journal.open ? Promise.reject(error) : never()));
  return pass.unpack(await Promise.race([outcome, refusal]));
}
