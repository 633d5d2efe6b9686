import { parseOptions } from "@scallion/runtime";
import { type EmbeddedOptions, embeddedOptions } from "@scallion/runtime/embedded";
import { Connection, upsert } from "@scallion/runtime/memory";
import type { EmbeddedBroker } from "../options.ts";
import { MemoryRegistry } from "./registry.ts";
import { MemoryBrokerStore } from "./store.ts";

export type { Clock, EmbeddedOptions } from "@scallion/runtime/embedded";
export type { EmbeddedBroker } from "../options.ts";

/** A store for `createBroker({ store })` that keeps its streams in this process, and loses them with it. */
export function memoryStreams(options?: EmbeddedOptions): EmbeddedBroker {
  const { clock } = parseOptions(embeddedOptions, options, "memoryStreams()");
  const registries = new Map<string, MemoryRegistry>();
  return {
    engine: "broker",
    open: ({ prefix }, _courier, logger) =>
      new MemoryBrokerStore(
        upsert(registries, prefix, () => new MemoryRegistry()),
        new Connection(clock),
        logger,
      ),
  };
}
