import type { Logger } from "@scallion/kernel";
import { TOKEN_TTL, within } from "@scallion/runtime";
import type { Connection } from "@scallion/runtime/memory";
import { messageId, splitId } from "../ids.ts";
import { Router } from "../layout.ts";
import { stillBusy, stillInUse } from "../reports.ts";
import { combine, sum } from "../standings.ts";
import {
  type Appended,
  type BrokerStore,
  type Browsed,
  type Consumer,
  type ConsumerSpec,
  type GroupAction,
  type GroupStats,
  type Letters,
  type NewEntry,
  SEEK_TIME,
  type StreamName,
} from "../store.ts";
import { MemoryConsumer } from "./consumer.ts";
import type { MemoryPartition } from "./partition.ts";
import { groupNames, groupsIn, type MemoryRegistry } from "./registry.ts";
import { MemoryStandings } from "./standings.ts";

export class MemoryBrokerStore implements BrokerStore {
  readonly standings: MemoryStandings;
  readonly #registry: MemoryRegistry;
  readonly #connection: Connection;
  readonly #logger: Logger;
  readonly #router = new Router();

  constructor(registry: MemoryRegistry, connection: Connection, logger: Logger) {
    this.#registry = registry;
    this.#connection = connection;
    this.#logger = logger;
    this.standings = new MemoryStandings(registry, connection);
  }

  append(stream: StreamName, entry: NewEntry): Promise<Appended> {
    return this.#connection.call((now) =>
      this.#router.pick(this.#registry.register(stream), entry).publish(entry, now),
    );
  }

  retire({ name }: StreamName, id: string, token: string): Promise<void> {
    return this.#connection.call((now) =>
      this.#registry.find(name)?.[splitId(id).partition ?? 0]?.tokens.shorten(token, now + TOKEN_TTL.retired),
    );
  }

  consumers(spec: ConsumerSpec): Consumer[] {
    const parts = { registry: this.#registry, connection: this.#connection, logger: this.#logger };
    return Array.from({ length: spec.stream.partitions ?? 1 }, (_, index) => new MemoryConsumer(spec, index, parts));
  }

  letters(only: string | undefined): Promise<Letters[]> {
    return this.#connection.call(() =>
      this.#registry
        .list(only)
        .flatMap(([stream, partitions]) =>
          groupNames(partitions).map((group) => this.#lettersOf(stream, group, partitions)),
        ),
    );
  }

  stats(): Promise<GroupStats[]> {
    return this.#connection.call((now) =>
      this.#registry.list().flatMap(([stream, partitions]): GroupStats[] => {
        const sizes = partitions.map(({ log, delayed }) => ({ length: log.length, delayed: delayed.size }));
        const whole = { stream, length: sum(sizes, "length"), delayed: sum(sizes, "delayed") };
        const rows = groupNames(partitions).map((group) => ({
          ...whole,
          group,
          ...combine(groupsIn(partitions, group).map((part) => part.standing(now))),
        }));
        return rows.length > 0 ? rows : [{ ...whole, ...combine([]), group: undefined, lag: whole.length }];
      }),
    );
  }

  browse(
    stream: string,
    starts: (partition: number) => string,
    count: number,
    newestFirst: boolean,
  ): Promise<Browsed[] | undefined> {
    return this.#connection.call(() =>
      this.#registry.find(stream)?.map(({ number, log }, index) => {
        const { entries, exhausted } = log.range(starts(index), count, newestFirst);
        return { partition: number, entries: entries.map(({ id, fields }) => [id, fields] as const), exhausted };
      }),
    );
  }

  async manage(stream: string, group: string, action: GroupAction): Promise<boolean | undefined> {
    return this.#connection.call(async () => {
      const partitions = this.#registry.find(stream) ?? [];
      const parts = groupsIn(partitions, group);
      if (parts.length === 0) return undefined;
      if (action.action === "seek") {
        const wait = (free: Promise<void>) =>
          within(SEEK_TIME, free, () => {
            throw stillBusy(stream, group);
          });
        await Promise.all(parts.map((part) => part.seek(action.after, wait)));
        return true;
      }
      if (action.action === "remove") {
        if (parts.some(({ workers }) => workers.size > 0)) throw stillInUse(stream, group);
        for (const { groups } of partitions) groups.delete(group);
        return true;
      }
      const changing = parts.filter(({ paused }) => paused !== (action.action === "pause"));
      for (const part of changing) {
        part.paused = !part.paused;
        part.wake();
      }
      return changing.length > 0;
    });
  }

  ping(): Promise<unknown> {
    return this.#connection.call(() => true);
  }

  close(): void {
    this.#connection.close();
  }

  #lettersOf(stream: string, group: string, partitions: readonly MemoryPartition[]): Letters {
    const connection = this.#connection;
    return {
      stream,
      group,
      async *read(ids, after = 0) {
        const letters = await connection.call(() =>
          partitions.flatMap(({ number, groups }) =>
            [...(groups.get(group)?.dead.values() ?? [])].map(({ entry, ...letter }) => ({
              ...letter,
              id: messageId(entry.id, number),
              fields: entry.fields,
            })),
          ),
        );
        const wanted = ids && new Set(ids);
        yield letters
          .filter(({ id, cursor }) => cursor > after && (wanted?.has(id) ?? true))
          .sort((a, b) => a.cursor - b.cursor);
      },
      clear: (ids, replay, fields) =>
        connection.call(() => {
          const clear = ({ entry, partition }: ReturnType<typeof splitId>) =>
            partitions
              .find(({ number }) => number === partition)
              ?.groups.get(group)
              ?.clear(entry, replay, fields);
          return ids.map(splitId).filter(clear).length;
        }),
    };
  }
}
