import { NotFoundError } from "@scallion/kernel";
import { parseOptions } from "@scallion/runtime";
import { cursorBefore, type Position, position } from "./ids.ts";
import type { BrokerStore, GroupAction } from "./store.ts";

/** A consumer group, from any process. Each call throws `NotFoundError` if no worker has made the group yet. */
export class Group {
  readonly stream: string;
  readonly name: string;
  readonly #store: BrokerStore;

  constructor(store: BrokerStore, stream: string, name: string) {
    this.#store = store;
    this.stream = stream;
    this.name = name;
  }

  /** Its workers claim nothing until it is resumed. Gives false if it was paused already. */
  pause(): Promise<boolean> {
    return this.#do({ action: "pause" });
  }

  /** Gives false if it was not paused. */
  resume(): Promise<boolean> {
    return this.#do({ action: "resume" });
  }

  /** Moves its cursor back or forward, once nothing is running under a key limit. Retries from before it stay. */
  async seek(to: Position): Promise<void> {
    await this.#do({ action: "seek", after: cursorBefore(parseOptions(position, to, "seek()")) });
  }

  /** Removes it, with its retries and dead letters, so that it no longer keeps the stream from being trimmed. */
  async remove(): Promise<void> {
    await this.#do({ action: "remove" });
  }

  async #do(action: GroupAction): Promise<boolean> {
    const changed = await this.#store.manage(this.stream, this.name, action);
    if (changed === undefined) throw new NotFoundError(`The stream "${this.stream}" has no group "${this.name}"`);
    return changed;
  }
}
