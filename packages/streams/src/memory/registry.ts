import { upsert } from "@scallion/runtime/memory";
import { checkLayout, layoutOf } from "../layout.ts";
import type { Layout, StreamName } from "../store.ts";
import type { MemoryGroup } from "./group.ts";
import { MemoryPartition } from "./partition.ts";

/** The streams under one prefix. */
export class MemoryRegistry {
  readonly #streams = new Map<string, { readonly layout: Layout; readonly partitions: readonly MemoryPartition[] }>();

  /** Makes the stream as its contract says, if it is new. */
  register(stream: StreamName): readonly MemoryPartition[] {
    const { layout, partitions } = upsert(this.#streams, stream.name, () => {
      const layout = layoutOf(stream);
      const make = (_: unknown, index: number) => new MemoryPartition(layout.partitions > 1 ? index : undefined);
      return { layout, partitions: Array.from({ length: layout.partitions }, make) };
    });
    checkLayout(stream, layout);
    return partitions;
  }

  find(name: string): readonly MemoryPartition[] | undefined {
    return this.#streams.get(name)?.partitions;
  }

  /** By name. With `only`, at most that one. */
  list(only?: string): Array<[name: string, partitions: readonly MemoryPartition[]]> {
    const names = [...this.#streams.keys()].filter((name) => name === (only ?? name));
    return names.sort().map((name) => [name, this.find(name) ?? []]);
  }
}

export const groupNames = (partitions: readonly MemoryPartition[]): string[] =>
  [...new Set(partitions.flatMap(({ groups }) => [...groups.keys()]))].sort();

/** A group's part in each partition. */
export const groupsIn = (partitions: readonly MemoryPartition[], name: string): MemoryGroup[] =>
  partitions.flatMap(({ groups }) => groups.get(name) ?? []);
