import { type Link, list, Space } from "@scallion/redis";
import { Batcher, type DeadRecord, once, type Shelf, type WorkSettings } from "@scallion/runtime";
import { bodyOf, envelopeOf } from "../entry.ts";
import type { BrokerStore, Consumer, GroupStats, NewEntry } from "../store.ts";
import { RedisConsumer } from "./consumer.ts";
import { Keys } from "./keys.ts";
import { groupScripts, type Letter, streamScripts } from "./scripts.ts";

const FORMAT = { format: 1, oldestReader: 1 };
/** A token must outlast every retry of the message that it guards... */
const TOKEN_TTL = 7 * 86_400_000;
/** ...and, after the ack, any publish from a worker that has not yet noticed that it lost that message. */
const RETIRED_TOKEN_TTL = 5 * 60_000;

interface Channel {
  readonly space: Space;
  readonly entries: Batcher<NewEntry, string>;
  readonly retirements: Batcher<string, void>;
  register(): Promise<void>;
}

export class RedisBrokerStore implements BrokerStore {
  readonly #link: Link;
  readonly #keys: Keys;
  readonly #channels = new Map<string, Channel>();

  constructor(link: Link, prefix: string) {
    this.#link = link;
    this.#keys = new Keys(prefix);
  }

  append(stream: string, entry: NewEntry): Promise<string> {
    return this.#channel(stream).entries.add(entry);
  }

  retire(stream: string, token: string): Promise<void> {
    return this.#channel(stream).retirements.add(token);
  }

  consumer(stream: string, group: string, settings: WorkSettings): Consumer {
    const { register } = this.#channel(stream);
    return new RedisConsumer(
      { space: this.#groupSpace(stream, group), keys: this.#keys, stream, group, register },
      settings,
    );
  }

  async shelves(only: string | undefined): Promise<Shelf[]> {
    const found = await this.#survey(only);
    return found.flatMap(({ stream, groups }) => groups.map(({ name }) => this.#shelf(stream, name)));
  }

  async stats(): Promise<GroupStats[]> {
    const rows = (await this.#survey(undefined)).flatMap(({ stream, length, groups }): Promise<GroupStats>[] => {
      if (groups.length === 0)
        return [Promise.resolve({ stream, group: undefined, length, lag: length, pending: 0, dead: 0 })];
      return groups.map(async ({ name, lag, pending }) => {
        const { aside, dead } = await this.#groupSpace(stream, name).read(groupScripts.stats, {});
        return { stream, group: name, length, lag, pending: pending + aside, dead };
      });
    });
    return Promise.all(rows);
  }

  ping(): Promise<unknown> {
    return this.#link.ping();
  }

  close(): void {
    this.#link.close();
  }

  async #survey(only: string | undefined) {
    const names = await this.#link.members(this.#keys.registry);
    const wanted = names.filter((name) => only === undefined || name === only).sort();
    return Promise.all(
      wanted.map(async (stream) => {
        const { length, groups } = await this.#channel(stream).space.read(streamScripts.groups, {});
        return { stream, length, groups: list(groups) };
      }),
    );
  }

  #shelf(stream: string, group: string): Shelf {
    const space = this.#groupSpace(stream, group);
    const toRecord = ({ fields, ...letter }: Letter): DeadRecord => ({
      ...letter,
      name: stream,
      body: bodyOf(fields) ?? "",
      open: (serializer) => envelopeOf(fields, serializer),
    });
    return {
      group,
      read: (ids) => space.readShelf(groupScripts.readDead, ids, toRecord),
      replay: (ids) => space.write(groupScripts.clearDead, { ids, replay: true }),
      delete: (ids) => space.write(groupScripts.clearDead, { ids, replay: false }),
    };
  }

  #groupSpace(stream: string, group: string): Space {
    return this.#channel(stream).space.within(this.#keys.group(stream, group), { group });
  }

  #channel(stream: string): Channel {
    const known = this.#channels.get(stream);
    if (known) return known;
    const [link, key] = [this.#link, this.#keys.stream(stream)];
    const space = Space.at(link, `${key}:`, FORMAT, { stream: key });
    const register = once(async () => {
      await space.open();
      await link.courier.greet(link.command((client) => client.sadd(this.#keys.registry, stream)));
    });
    const entries = new Batcher<NewEntry, string>({
      size: (entry) => entry.fields.reduce((bytes, field) => bytes + field.length, 0),
      write: async (entries) => {
        await register();
        return space.write(streamScripts.publish, { entries, tokenTtl: TOKEN_TTL });
      },
    });
    const retirements = new Batcher<string, void>({
      size: (token) => token.length,
      write: (tokens) => space.read(streamScripts.retire, { tokens, ttl: RETIRED_TOKEN_TTL }).then(() => []),
    });
    const channel = { space, entries, retirements, register };
    this.#channels.set(stream, channel);
    return channel;
  }
}
