import { type Link, list } from "@scallion/redis";
import { LIVENESS, once, pauseAfter, type WorkSettings } from "@scallion/runtime";
import { splitId } from "../ids.ts";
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
  type Layout,
  type Letters,
  type NewEntry,
  SEEK_TIME,
  type StreamName,
} from "../store.ts";
import { RedisConsumer } from "./consumer.ts";
import { RedisLetters } from "./letters.ts";
import { RedisPartition } from "./partition.ts";
import { RedisRegistry } from "./registry.ts";
import { groupScripts, type Managed, streamScripts } from "./scripts.ts";
import { RedisStandings } from "./standings.ts";

/** A stream that is published to, whose layout the first publish has to look up. */
interface Destination {
  readonly open: () => Promise<readonly RedisPartition[]>;
  /** Set once it is open, so that a publish need not wait even for a moment. */
  partitions?: readonly RedisPartition[];
}

export class RedisBrokerStore implements BrokerStore {
  readonly standings = new RedisStandings((only) => this.#survey(only));
  readonly #link: Link;
  readonly #prefix: string;
  readonly #registry: RedisRegistry;
  readonly #destinations = new Map<string, Destination>();
  readonly #partitions = new Map<string, RedisPartition[]>();
  readonly #router = new Router();

  constructor(link: Link, prefix: string) {
    this.#link = link;
    this.#prefix = prefix;
    this.#registry = new RedisRegistry(link, prefix);
  }

  append(stream: StreamName, entry: NewEntry): Promise<Appended> {
    const { partitions, open } = this.#destination(stream);
    return partitions
      ? this.#router.pick(partitions, entry).append(entry)
      : open().then((opened) => this.#router.pick(opened, entry).append(entry));
  }

  async retire(stream: StreamName, id: string, token: string): Promise<void> {
    const partitions = await this.#destination(stream).open();
    await partitions[splitId(id).partition ?? 0]?.retire(token);
  }

  consumers(spec: ConsumerSpec, settings: WorkSettings): Consumer[] {
    const stream = { ...spec.stream, partitions: spec.stream.partitions ?? 1 };
    const register = () => this.#registry.register(stream);
    return this.#partitionsOf(stream.name, stream).map(
      (partition) => new RedisConsumer(spec, partition, register, settings),
    );
  }

  async letters(only: string | undefined): Promise<Letters[]> {
    const surveys = await this.#survey(only);
    return surveys.flatMap(({ stream, partitions, groups }) =>
      groups.map((group) => new RedisLetters(stream, group, partitions)),
    );
  }

  async stats(): Promise<GroupStats[]> {
    const rows = (await this.#survey(undefined)).flatMap(({ partitions, groups, ...stream }): Promise<GroupStats>[] => {
      if (groups.length === 0)
        return [Promise.resolve({ ...stream, ...combine([]), group: undefined, lag: stream.length })];
      return groups.map(async (group) => {
        const standings = await Promise.all(
          partitions.map((partition) => partition.group(group).read(groupScripts.stats, {})),
        );
        return { ...stream, group, ...combine(standings.filter((standing) => standing !== false)) };
      });
    });
    return Promise.all(rows);
  }

  async browse(
    stream: string,
    starts: (partition: number) => string,
    count: number,
    newestFirst: boolean,
  ): Promise<Browsed[] | undefined> {
    const pages = (await this.#find(stream))?.map(async ({ space, number }, index) => {
      const { entries, exhausted } = await space.read(streamScripts.browse, {
        from: starts(index),
        count,
        newestFirst,
      });
      return { partition: number, entries: list(entries), exhausted };
    });
    return pages && Promise.all(pages);
  }

  async manage(stream: string, group: string, action: GroupAction): Promise<boolean | undefined> {
    const verdicts: Managed[] = [];
    for (const partition of (await this.#find(stream)) ?? []) {
      const act = () => partition.group(group).write(groupScripts.manage, { ...action, rules: LIVENESS });
      let verdict = await act();
      for (const end = performance.now() + SEEK_TIME; verdict === "more" || verdict === "busy"; verdict = await act()) {
        if (verdict === "more") continue;
        if (performance.now() > end) throw stillBusy(stream, group);
        await pauseAfter(2);
      }
      if (verdict === "in use") throw stillInUse(stream, group);
      verdicts.push(verdict);
    }
    return verdicts.every((verdict) => verdict === "missing") ? undefined : verdicts.includes("done");
  }

  ping(): Promise<unknown> {
    return this.#link.ping();
  }

  close(): void {
    this.#link.close();
  }

  async #find(stream: string): Promise<readonly RedisPartition[] | undefined> {
    const [found] = await this.#registry.list(stream);
    return found && this.#partitionsOf(...found);
  }

  async #survey(only: string | undefined) {
    const surveys = (await this.#registry.list(only)).map(async ([stream, layout]) => {
      const partitions = this.#partitionsOf(stream, layout);
      const parts = await Promise.all(partitions.map(({ space }) => space.read(streamScripts.survey, {})));
      const groups = [...new Set(parts.flatMap((part) => list(part.groups)))];
      return { stream, partitions, groups, length: sum(parts, "length"), delayed: sum(parts, "delayed") };
    });
    return Promise.all(surveys);
  }

  #partitionsOf(name: string, layout: Layout): RedisPartition[] {
    const key = signatureOf({ name, ...layout });
    const partitions =
      this.#partitions.get(key) ??
      Array.from(
        { length: layout.partitions },
        (_, index) => new RedisPartition(this.#link, this.#prefix, name, layout, index),
      );
    this.#partitions.set(key, partitions);
    return partitions;
  }

  #destination(stream: StreamName): Destination {
    const key = signatureOf(stream);
    const destination: Destination = this.#destinations.get(key) ?? {
      open: once(async () => {
        const partitions = this.#partitionsOf(stream.name, await this.#registry.register(stream));
        // After those who waited have had their turn, or a newcomer could overtake them.
        setImmediate(() => Object.assign(destination, { partitions }));
        return partitions;
      }),
    };
    this.#destinations.set(key, destination);
    return destination;
  }
}

const signatureOf = ({ name, partitions, redisKey }: StreamName) =>
  partitions === undefined && redisKey === undefined ? name : `${name}\0${partitions}\0${redisKey}`;
