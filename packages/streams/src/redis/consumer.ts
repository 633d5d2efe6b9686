import { list, Presence, type Space } from "@scallion/redis";
import {
  Batcher,
  CRASH_RULE,
  type Exchange,
  type Exchanged,
  type Heartbeat,
  type Hints,
  LIVENESS,
  type WorkSettings,
} from "@scallion/runtime";
import { bodyOf } from "../entry.ts";
import type { Consumer, Message, Reservation, Reserved } from "../store.ts";
import type { Keys } from "./keys.ts";
import { groupScripts, type KeyRequest } from "./scripts.ts";

export interface ConsumerOptions {
  readonly space: Space;
  readonly keys: Keys;
  readonly stream: string;
  readonly group: string;
  register(): Promise<void>;
}

export class RedisConsumer implements Consumer {
  readonly label: string;
  readonly #options: ConsumerOptions;
  readonly #presence: Presence;
  readonly #reservations: Batcher<KeyRequest, Reserved>;
  #lost: number | undefined;

  constructor(options: ConsumerOptions, settings: WorkSettings) {
    const { space, keys, stream, group } = options;
    this.label = `the group "${group}" of the stream "${stream}"`;
    this.#options = options;
    this.#presence = new Presence(space, `${keys.stream(stream)}:work`, settings);
    this.#reservations = new Batcher({
      size: (request) => request.key.length,
      write: (requests) => space.read(groupScripts.reserve, { worker: this.#presence.worker, requests }),
    });
  }

  get connected(): boolean {
    return this.#presence.connected;
  }

  async join(hints: Hints): Promise<void> {
    await this.#presence.join(hints);
    await this.#options.register();
  }

  async exchange(request: Exchange): Promise<Exchanged<Message>> {
    const { space, stream } = this.#options;
    const reply = await space.try(groupScripts.exchange, {
      ...request,
      call: space.link.receipt(request.call),
      worker: this.#presence.worker,
      suspectAfter: LIVENESS.suspectAfter,
    });
    const failures = list(reply.failures);
    const items: Message[] = [];
    list(reply.entries).forEach((entry, index) => {
      if (!entry) return;
      const [id, fields] = entry;
      const token = index < reply.again ? request.call.number : 0;
      const attempt = Number(failures[index] || 0) + 1;
      items.push({
        id,
        token,
        name: stream,
        attempt,
        suspect: id === reply.suspect,
        limited: false,
        envelope: "",
        body: bodyOf(fields) ?? "",
        fields,
      });
    });
    return { refused: list(reply.refused), items, dueIn: reply.dueIn };
  }

  reserve({ id, token, prefix, key, ttl }: Reservation): Promise<Reserved> {
    const { keys, stream, group } = this.#options;
    return this.#reservations.add({ id, token, key: keys.done(stream, group, key, prefix), ttl });
  }

  async beat(): Promise<Heartbeat> {
    const beat = await this.#presence.beat(groupScripts.beat, { crash: CRASH_RULE });
    const lost = beat.lost - (this.#lost ?? beat.lost);
    if (lost > 0)
      this.#options.space.link.logger.error(
        { lost },
        `Messages were trimmed before ${this.label} had finished with them`,
      );
    this.#lost = beat.lost;
    return beat;
  }

  /** A message cannot be cancelled. */
  async cancelled(): Promise<readonly string[]> {
    return [];
  }

  leave(): Promise<void> {
    return this.#presence.leave(groupScripts.leave, {});
  }
}
