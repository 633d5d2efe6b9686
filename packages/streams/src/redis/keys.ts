import { hashTag, keyPart } from "@scallion/redis";

/** Where a broker keeps things. All the keys of one stream share its hash tag. */
export class Keys {
  readonly #prefix: string;

  constructor(prefix: string) {
    this.#prefix = prefix;
  }

  /** The set of every stream's name, so that none has to be found by scanning. */
  get registry(): string {
    return `${this.#prefix}:streams`;
  }

  stream(stream: string): string {
    return `${this.#prefix}:stream:${hashTag(stream)}`;
  }

  group(stream: string, group: string): string {
    return `${this.stream(stream)}:group:${keyPart(group)}:`;
  }

  /** The group is in the key, or a second group would skip what the first had handled. */
  done(stream: string, group: string, key: string, prefix = `${this.#prefix}:done:`): string {
    return `${prefix}${hashTag(stream)}:${keyPart(group)}:${key}`;
  }
}
