import { validate } from "@scallion/kernel/engine";
import {
  callback,
  type Intake,
  listOf,
  type NewWork,
  newId,
  type Order,
  type PlacementOptions,
  type Serializer,
} from "@scallion/runtime";
import { z } from "zod";
import type { WorkflowEvent } from "./contract.ts";
import type { Delivery, Triggered } from "./store.ts";

/** An event, or an event with rules for its runs. Both functions get the validated payload, and must have no effects. */
export type Trigger<Input, Payload> =
  | WorkflowEvent<Input, unknown>
  | {
      event: WorkflowEvent<Input, Payload>;
      /** Only the events that it gives true for start a run. */
      filter?: (payload: Payload) => boolean;
      /** Such as a `key`, or `debounce`. */
      options?: (payload: Payload) => PlacementOptions;
    };

const fn = callback<(payload: unknown) => unknown>();
const isEvent = (value: unknown) => Object(value).kind === "event";

export const triggers = listOf(
  z.preprocess(
    (given) => (isEvent(given) ? { event: given } : given),
    z.strictObject({
      event: z.custom<WorkflowEvent>(isEvent, "expected a contract from defineEvent()"),
      filter: fn.optional(),
      options: fn.optional(),
    }),
  ),
).refine((list) => new Set(list.map(({ event }) => event.name)).size === list.length, "expected each event once");

/** A trigger, and the order for the runs that it starts. */
export type Armed = z.output<typeof triggers>[number] & { readonly order: Order };

/** Works out what an event starts. No hook sees it: the run has the event's own headers and metadata. */
export async function trigger(
  delivery: Delivery,
  { event, filter, options, order }: Armed,
  intake: Pick<Intake<never>, "draft" | "prepare">,
  serializer: Serializer,
): Promise<Triggered> {
  const { key, workflow, envelope, body } = delivery;
  try {
    const input = serializer.decode(body, `the payload of "${event.name}"`);
    const payload = await validate(event.payload, input, `payload of "${event.name}"`);
    if (filter && !(await filter(payload))) return { key, workflow };
    const placement = { ...((await options?.(payload)) as object | undefined) };
    const draft = intake.draft({ ...order, ...serializer.decodeEnvelope(envelope), placement }, input);
    return { key, workflow, run: await intake.prepare(draft) };
  } catch (error) {
    // Neither started nor dropped: an operator decides, from the dead letters.
    const run: NewWork = {
      id: newId(),
      customId: false,
      name: workflow,
      queue: order.queue,
      envelope,
      body,
      metadata: undefined,
      placement: undefined,
    };
    return { key, workflow, run, failure: serializer.encodeError(error) };
  }
}
