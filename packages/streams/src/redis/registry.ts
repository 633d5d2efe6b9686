import type { Link } from "@scallion/redis";
import { checkLayout, layoutOf } from "../layout.ts";
import type { Layout, StreamName } from "../store.ts";

/** The hash of every stream's name and layout, so that none has to be found by scanning, and all agree on it. */
export class RedisRegistry {
  readonly #link: Link;
  readonly #key: string;

  constructor(link: Link, prefix: string) {
    this.#link = link;
    this.#key = `${prefix}:streams`;
  }

  /** Gives the layout that the stream has, which is as its contract says if it is new. */
  async register(stream: StreamName): Promise<Layout> {
    const [name, wanted] = [stream.name, JSON.stringify(layoutOf(stream))];
    const stored = await this.#link.courier.greet(
      this.#link.command(async (client) => {
        // Read first: a full server refuses even a write that would change nothing, and workers must still start.
        const known = await client.hget(this.#key, name);
        return known ?? ((await client.hsetnx(this.#key, name, wanted)) ? wanted : client.hget(this.#key, name));
      }),
    );
    const layout = JSON.parse(stored ?? wanted) as Layout;
    checkLayout(stream, layout);
    return layout;
  }

  /** With `only`, at most that one. */
  async list(only?: string): Promise<Array<[name: string, layout: Layout]>> {
    const read = async (name: string) =>
      [name, await this.#link.courier.greet(this.#link.command((client) => client.hget(this.#key, name)))] as const;
    const found = only === undefined ? await this.#link.readHash(this.#key) : [await read(only)];
    return [...found]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([name, layout]) => (layout ? [[name, JSON.parse(layout)]] : []));
  }
}
