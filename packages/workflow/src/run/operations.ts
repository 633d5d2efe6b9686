import type { Ctx } from "@scallion/kernel";
import { orRejection } from "@scallion/kernel/engine";
import type { Operations, WorkflowCtx } from "./context.ts";
import { crossingOf } from "./crossing.ts";
import type { Pass } from "./pass.ts";
import { emit, invoke, invokeAndWait, invokeManyAndWait } from "./sends.ts";
import { step } from "./steps.ts";
import { sleep, sleepUntil, waitForAny, waitForEvent, waitForResult, waitForSignal } from "./waits.ts";

type Added = Pick<WorkflowCtx, keyof Operations | "resumed" | "undoing" | "createdAt">;

const ignore = () => {};

/** Makes a ctx into a workflow's. */
export function addOperations(ctx: Ctx, pass: Pass, resumed: boolean, checkpoint: () => Promise<void>): void {
  const bind =
    <Args extends unknown[]>(operation: (pass: Pass, ...args: Args) => Promise<unknown>) =>
    (...args: Args): Promise<never> => {
      const outcome = orRejection(() => operation(pass, ...args));
      // A handler may begin several operations and await them in turn. One that fails early must not end the process.
      outcome.catch(ignore);
      return outcome as Promise<never>;
    };

  const added = ctx as unknown as { -readonly [Key in keyof Added]: Added[Key] };
  added.resumed = resumed;
  added.undoing = pass.unwinder !== undefined;
  added.createdAt = new Date(pass.run.createdAt);
  added.step = bind(step);
  added.sleep = bind(sleep);
  added.sleepUntil = bind(sleepUntil);
  added.waitForEvent = bind(waitForEvent);
  added.waitForSignal = bind(waitForSignal);
  added.waitForResult = bind(waitForResult);
  added.waitForAny = bind(waitForAny);
  added.invoke = bind(invoke);
  added.invokeAndWait = bind(invokeAndWait);
  added.invokeManyAndWait = bind(invokeManyAndWait);
  added.emit = bind(emit);
  added.checkpoint = bind(() => pass.assertOutsideStep("checkpoint") ?? checkpoint());
  for (const [key, operation] of pass.toolkit.operations)
    Reflect.set(
      ctx,
      key,
      bind((_pass, ...args: never[]) => operation(crossingOf(pass), ...args)),
    );
  added.setState = (state) =>
    pass.journal.setState(pass.toolkit.serializer.encode(state, `the state of "${ctx.name}"`), pass.inStep);
}
