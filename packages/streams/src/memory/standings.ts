import type { Connection } from "@scallion/runtime/memory";
import { messageId, splitId } from "../ids.ts";
import { type GroupActivity, type Standings, type StoredDelivery, sum } from "../standings.ts";
import { groupNames, groupsIn, type MemoryRegistry } from "./registry.ts";

export class MemoryStandings implements Standings {
  readonly #registry: MemoryRegistry;
  readonly #connection: Connection;

  constructor(registry: MemoryRegistry, connection: Connection) {
    this.#registry = registry;
    this.#connection = connection;
  }

  activity(): Promise<GroupActivity[]> {
    return this.#connection.call(() =>
      this.#registry.list().flatMap(([stream, partitions]) =>
        groupNames(partitions).map((group) => {
          const parts = groupsIn(partitions, group);
          const workers = parts.flatMap((part) => [...part.workers].map(({ info }) => info));
          return { stream, group, completed: sum(parts, "completed"), failed: sum(parts, "failed"), workers };
        }),
      ),
    );
  }

  deliveries(stream: string, id: string): Promise<StoredDelivery[]> {
    const { entry, partition: wanted } = splitId(id);
    const qualified = (other: string) => messageId(other, wanted);
    return this.#connection.call((now) => {
      const partition = this.#registry.find(stream)?.find(({ number }) => number === wanted);
      return [...(partition?.groups ?? [])].map(([group, part]) => {
        const { holders, behind, ...rest } = part.deliveryOf(entry, now);
        return { ...rest, group, holders: holders.map(qualified), behind: behind && qualified(behind) };
      });
    });
  }
}
