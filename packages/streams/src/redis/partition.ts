import { hashTag, keyPart, type Link, list, Space } from "@scallion/redis";
import { Batcher } from "@scallion/runtime";
import { DATA } from "../entry.ts";
import { messageId } from "../ids.ts";
import type { Appended, Layout, NewEntry } from "../store.ts";
import { type Extra, streamScripts } from "./scripts.ts";

const FORMAT = { format: 1, oldestReader: 1 };

/** The part of a key that Redis Cluster hashes. */
const hashedPartOf = (key: string): string => /^[^{]*\{([^}]+)\}/.exec(key)?.[1] ?? key;

/** One Redis stream: all of a stream, or one partition of it. All its keys are in one Cluster slot. */
export class RedisPartition {
  readonly space: Space;
  /** Undefined if the stream has only one. */
  readonly number: number | undefined;
  readonly #prefix: string;
  readonly #tag: string;
  readonly #entries: Batcher<NewEntry, Appended>;
  readonly #retirements: Batcher<string, void>;

  constructor(link: Link, prefix: string, name: string, { partitions, redisKey }: Layout, index: number) {
    this.number = partitions > 1 ? index : undefined;
    this.#prefix = prefix;
    // No name's own tag has a `%p` in it.
    const own = index === 0 ? hashTag(name) : hashTag(name).replace(/\}$/, `%p${index}}`);
    this.#tag = redisKey === undefined ? own : `{${hashedPartOf(redisKey)}}:of:${keyPart(name)}`;
    const home = `${prefix}:stream:${this.#tag}:`;
    this.space = Space.at(link, home, FORMAT, { home, stream: redisKey ?? home.slice(0, -1) });
    this.#entries = new Batcher({
      size: (entry) => entry.fields.reduce((bytes, field) => bytes + field.length, 0),
      keepsOrder: (entry) => entry.route?.keyed === true,
      write: (entries) => this.#publish(entries),
    });
    this.#retirements = new Batcher({
      size: (token) => token.length,
      write: (tokens) => this.space.retire(tokens).then(() => []),
    });
  }

  append(entry: NewEntry): Promise<Appended> {
    return this.#entries.add(entry);
  }

  retire(token: string): Promise<void> {
    return this.#retirements.add(token);
  }

  group(group: string): Space {
    return this.space.within(`${this.space.base}group:${keyPart(group)}:`, { group });
  }

  /** The group is in the key, or a second group would skip what the first had handled. */
  doneKey(groupPart: string, key: string, prefix = `${this.#prefix}:done:`): string {
    return `${prefix}${this.#tag}:${groupPart}:${key}`;
  }

  async #publish(entries: readonly NewEntry[]): Promise<Appended[]> {
    const payloads: Array<string | Buffer> = [];
    const extras = entries.map(({ fields, maxlen, approximate, token, tokenTtl, delay, runAt }): Extra | false => {
      const isPlain = fields.length === 2 && fields[0] === DATA && (maxlen ?? token ?? delay ?? runAt) === undefined;
      if (isPlain) payloads.push(fields[1] as string);
      else payloads.push(...fields);
      return !isPlain && { size: fields.length, maxlen, approximate, token, tokenTtl, delay, runAt };
    });
    const reply = await this.space.write(
      streamScripts.publish,
      { extras: extras.some(Boolean) ? extras : [] },
      payloads,
    );
    const duplicates = new Set(list(reply.duplicates));
    return reply.ids.map((id, place) => ({ id: messageId(id, this.number), duplicate: duplicates.has(place) }));
  }
}
