import { type EngineInfo, BaseMiddleware as KernelMiddleware, UsageError } from "@scallion/kernel";
import type { Broker } from "./broker.ts";
import type { MessageCtx } from "./execution.ts";

/** The class form of a plugin, with the broker that it was added to. */
export class BaseMiddleware<C extends MessageCtx = MessageCtx> extends KernelMiddleware<C> {
  #broker: Broker | undefined;

  /** The broker that this instance was last added to. */
  get broker(): Broker {
    if (!this.#broker) throw new UsageError("This middleware has no broker until it is added to one");
    return this.#broker;
  }

  override attach(engine: EngineInfo): void {
    super.attach(engine);
    if (engine.kind === "message") this.#broker = engine as Broker;
  }
}
