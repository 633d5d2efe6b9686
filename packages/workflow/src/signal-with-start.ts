import type { Intake, NewWork, Order } from "@scallion/runtime";
import type { Emission, Emitter } from "./emitter.ts";
import type { EventVerdict, NewEvent, Writes } from "./store.ts";

export interface Ways<Run extends { readonly id: string }> {
  readonly intake: Intake<Run>;
  readonly emitter: Emitter;
  readonly store: Writes;
}

/** The signal goes through the send hooks, the start through them inside it, and both to the store in one write. */
export async function signalWithStart<Run extends { readonly id: string }>(
  { intake, emitter, store }: Ways<Run>,
  order: Order,
  input: unknown,
  signal: Pick<Emission, "contract" | "payload">,
): Promise<Run> {
  const draft = intake.draft(order, input);
  let run!: Run;
  const write = async (event: NewEvent) => {
    let verdict!: EventVerdict;
    const add = async ([work]: readonly NewWork[]) => {
      const reply = await store.signalWithStart(work as NewWork, event);
      verdict = reply.verdict;
      return new Map(reply.original && [[0, reply.original]]);
    };
    run = await intake.send(draft, intake.through(add));
    return verdict;
  };
  await emitter.emit({ ...signal, run: draft.id, headers: order.headers, metadata: order.metadata }, write);
  return run;
}
