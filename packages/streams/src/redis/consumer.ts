import { hostname } from "node:os";
import { type Attached, keyPart, list, Portion, Presence, type Space, textIfUtf8 } from "@scallion/redis";
import {
  Batcher,
  type Claim,
  ClaimedItem,
  Consignment,
  CRASH_RULE,
  type Exchange,
  type Exchanged,
  type Heartbeat,
  type Hints,
  type Item,
  LIVENESS,
  type WorkSettings,
} from "@scallion/runtime";
import { keyOf } from "../entry.ts";
import { labelOf, reportLoss } from "../reports.ts";
import type { Consumer, ConsumerSpec, Fields, Message, Reservation, Reserved } from "../store.ts";
import type { RedisPartition } from "./partition.ts";
import { type Claimed, groupScripts } from "./scripts.ts";

/** Whoever else writes to a stream sends no notifications. */
const FOREIGN_POLL = 100;

class ClaimedMessage extends ClaimedItem implements Message {
  readonly fields: Fields;
  readonly partition: number | undefined;
  foreseen: Message["foreseen"] = undefined;

  constructor(item: Item, fields: Fields, partition: number | undefined) {
    super(item);
    this.fields = fields;
    this.partition = partition;
  }
}

export class RedisConsumer implements Consumer {
  readonly label: string;
  readonly #spec: ConsumerSpec;
  readonly #partition: RedisPartition;
  readonly #space: Space;
  readonly #presence: Presence;
  readonly #portion = new Portion();
  readonly #register: () => Promise<unknown>;
  readonly #reservations = new Batcher<Reservation, Reserved>({
    size: ({ key }) => key.length,
    write: (batch) => this.#reserve(batch, false),
  });
  readonly #acks = new Batcher<Claim, boolean>({
    size: () => 1,
    write: (claims) => this.#space.read(groupScripts.ackFirst, { ...this.#identity, claims }),
  });
  readonly #groupPart: string;
  #hasBeaten = false;

  constructor(spec: ConsumerSpec, partition: RedisPartition, register: () => Promise<unknown>, settings: WorkSettings) {
    this.label = labelOf(spec, partition.number);
    this.#spec = spec;
    this.#partition = partition;
    this.#space = partition.group(spec.group);
    this.#presence = new Presence(this.#space, `${partition.space.base}work`, settings);
    this.#register = register;
    this.#groupPart = keyPart(spec.group);
  }

  get connected(): boolean {
    return this.#presence.connected;
  }

  get #identity() {
    return { worker: this.#presence.worker, rule: this.#spec.rule };
  }

  async join(hints: Hints): Promise<void> {
    await this.#presence.join(hints);
    await this.#register();
  }

  async exchange(request: Exchange): Promise<Exchanged<Message>> {
    const reply = await this.#space.try(groupScripts.exchange, {
      ...request,
      ...this.#portion.of(request),
      ...this.#identity,
      call: this.#space.link.receipt(request.call),
      suspectAfter: LIVENESS.suspectAfter,
      poll: this.#spec.stream.redisKey === undefined ? undefined : FOREIGN_POLL,
    });
    const { dueIn, tight, throttled } = reply;
    const items = this.#toMessages(reply, request.call.number);
    this.#portion.note(items.length, reply.attachments);
    return { refused: list(reply.refused), items, dueIn, tight, throttled };
  }

  doneKey(key: string, prefix: string | undefined): string {
    return this.#partition.doneKey(this.#groupPart, key, prefix);
  }

  reserve(reservation: Reservation): Promise<Reserved> {
    return this.#reservations.add(reservation);
  }

  reserveAhead(reservations: readonly Reservation[]): Promise<readonly Reserved[]> {
    return this.#reserve(reservations, true);
  }

  ackFirst({ id, token }: Claim): Promise<boolean> {
    return this.#acks.add({ id, token });
  }

  async beat(): Promise<Heartbeat> {
    const { stream, rule, after, broadcast, retention } = this.#spec;
    // A group that has to be made again was lost with the data, and whatever is there now is new to it.
    const chores = {
      about: { names: [stream.name], rules: { [stream.name]: rule }, limits: {}, host: hostname(), pid: process.pid },
      crash: CRASH_RULE,
      rule,
      broadcast,
      retention,
      after: this.#hasBeaten && !broadcast ? "0-0" : after,
    };
    const beat = await this.#presence.beat(groupScripts.beat, chores);
    if (beat.created && this.#hasBeaten) await this.#register();
    this.#hasBeaten = true;
    reportLoss(this.#space.link.logger, this.label, beat.lost);
    return beat;
  }

  /** A message cannot be cancelled. */
  async cancelled(): Promise<readonly string[]> {
    return [];
  }

  async leave(): Promise<void> {
    await this.#presence.leave(groupScripts.leave, { rule: this.#spec.rule });
    if (this.#spec.broadcast) await this.#space.write(groupScripts.manage, { action: "remove" });
  }

  #reserve(reservations: readonly Reservation[], ahead: boolean): Promise<Reserved[]> {
    const [ids, keys] = [reservations.map(({ id }) => id), reservations.map(({ key }) => key)];
    const tokens = ahead ? undefined : reservations.map(({ token }) => token);
    return this.#space.read(groupScripts.reserve, { ...this.#identity, ids, keys, tokens });
  }

  #toMessages(reply: Claimed, callNumber: number): Message[] {
    const { stream, rule } = this.#spec;
    const [failures, again] = [list(reply.failures), new Set(list(reply.again))];
    const { attachments } = reply;
    const detach = (field: Attached<Fields[number]>) =>
      typeof field === "number" ? textIfUtf8(attachments?.[field] as Buffer) : field;
    const claimed = new Consignment<ClaimedMessage>();
    list(reply.entries).forEach((entry, place) => {
      if (!entry) return;
      const [id, given] = entry;
      const fields = (attachments ? given.map(detach) : given) as Fields;
      const key = rule.perKey === undefined ? undefined : keyOf(fields);
      const item = {
        id,
        token: again.has(place) ? callNumber : 0,
        name: stream.name,
        attempt: (Number(failures[place]) || 0) + 1,
        suspect: id === reply.suspect,
        limited: key !== undefined || rule.globalConcurrency !== undefined,
        envelope: "",
        body: "",
      };
      claimed.add(new ClaimedMessage(item, fields, this.#partition.number), rule.ordered ? key : undefined);
    });
    return claimed.items;
  }
}
