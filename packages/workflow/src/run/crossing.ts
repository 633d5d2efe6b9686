// The operations that send to another engine.
import { PermanentError, SendUncertainError, StoreError, UsageError } from "@scallion/kernel";
import { type Delivered, type Inlet, type Parcel, retryOptions, type Sent } from "@scallion/runtime";
import type { Crossing, Pack } from "../outbox/bridge.ts";
import type { Step } from "./context.ts";
import { never, type Pass } from "./pass.ts";
import { sendAndWait } from "./sends.ts";
import { persist } from "./steps.ts";

const USUAL = retryOptions.parse({});
/** With the usual backoff this lasts about a day, which is well within the life of the send's token. */
const THROUGH_AN_OUTAGE = { ...USUAL, attempts: 100, branchOf: JSON.stringify };

const sentAs = ({ kind, name, queue }: Parcel, id: string): Sent => ({ kind, name, queue, id });

export function crossingOf(pass: Pass): Crossing {
  return {
    send: (name, inlet, pack) => send(pass, name, inlet, pack),
    call: (name, inlet, pack) => call(pass, name, inlet, pack),
  };
}

async function send(pass: Pass, name: string, inlet: Inlet, pack: Pack): Promise<Sent> {
  if (!pass.admit(name, "step")) return never();
  let delivered: Delivered | undefined;
  const body = async ({ idempotencyKey, attempt }: Step) => {
    let sent: Sent | undefined;
    try {
      await pack(async (parcel) => {
        delivered = await inlet.deliver(parcel.text, idempotencyKey);
        sent = sentAs(parcel, delivered.id);
        return delivered.id;
      });
      return sent;
    } catch (error) {
      if (error instanceof StoreError || error instanceof SendUncertainError || error instanceof PermanentError)
        throw error;
      if (attempt < USUAL.attempts && !(error instanceof UsageError)) throw error;
      throw new PermanentError(`"${name}" was refused: ${Object(error).message}`, { cause: error });
    }
  };
  const sent = await persist(pass, { name, kind: "step", attempt: 1 }, body, THROUGH_AN_OUTAGE, !pass.unwinder);
  delivered?.retire();
  return sent as Sent;
}

function call(pass: Pass, name: string, { address }: Inlet, pack: Pack): Promise<unknown> {
  return sendAndWait(pass, { name, kind: "call", attempt: 1 }, (begin) =>
    pack(async (parcel) => {
      const { id, queue, text, shared } = parcel;
      if (shared)
        throw new PermanentError(
          `"${name}" needs a job of its own, so it cannot have an id, unique, debounce or throttle`,
        );
      await begin({ call: { id, sent: JSON.stringify(sentAs(parcel, id)), destination: address, queue, text } });
      pass.toolkit.relay.carrySoon();
      return id;
    }),
  );
}
