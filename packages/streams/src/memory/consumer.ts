import type { Logger } from "@scallion/kernel";
import type { Claim, WorkerInfo } from "@scallion/runtime";
import { type Connection, type Haul, MemorySource, upsert } from "@scallion/runtime/memory";
import { labelOf, reportLoss } from "../reports.ts";
import type { Consumer, ConsumerSpec, Message, MessageSettlement, Reservation, Reserved } from "../store.ts";
import { MemoryGroup, type Pending } from "./group.ts";
import type { MemoryPartition } from "./partition.ts";
import type { MemoryRegistry } from "./registry.ts";

export interface ConsumerParts {
  readonly registry: MemoryRegistry;
  readonly connection: Connection;
  readonly logger: Logger;
}

export class MemoryConsumer extends MemorySource<Pending, Message> implements Consumer {
  readonly label: string;
  readonly #spec: ConsumerSpec;
  readonly #parts: ConsumerParts;
  readonly #index: number;
  /** The idempotency keys that each message has in flight. */
  readonly #locked = new Map<Pending, Set<string>>();
  #partition!: MemoryPartition;
  #group!: MemoryGroup;

  constructor(spec: ConsumerSpec, index: number, parts: ConsumerParts) {
    super(parts.connection);
    this.label = labelOf(spec, (spec.stream.partitions ?? 1) > 1 ? index : undefined);
    this.#spec = spec;
    this.#parts = parts;
    this.#index = index;
  }

  get info(): WorkerInfo {
    return this.describe({ [this.#spec.stream.name]: this.#spec.rule });
  }

  doneKey(key: string, prefix: string | undefined): string {
    return JSON.stringify([prefix, this.#spec.group, key]);
  }

  reserve(reservation: Reservation): Promise<Reserved> {
    return this.connection.call((now) => {
      const verdict = this.#tryReserve(reservation, now);
      if (verdict !== "busy") return verdict;
      const message = this.heldBy(reservation) as Pending;
      this.letGo(reservation);
      if (this.#group.setAside(message)) this.#group.locks.get(reservation.key)?.followers.push(message);
      return "released";
    });
  }

  reserveAhead(reservations: readonly Reservation[]): Promise<readonly Reserved[]> {
    return this.connection.call((now) => reservations.map((reservation) => this.#tryReserve(reservation, now)));
  }

  ackFirst(claim: Claim): Promise<boolean> {
    return this.connection.call(() => {
      const message = this.heldBy(claim);
      if (message) this.#group.forget(message);
      return message !== undefined;
    });
  }

  protected enter(): void {
    const { stream, group, after } = this.#spec;
    const partitions = this.#parts.registry.register({ ...stream, partitions: stream.partitions ?? 1 });
    this.#partition = partitions[this.#index] as MemoryPartition;
    this.#group = upsert(this.#partition.groups, group, () => new MemoryGroup(this.#partition.log, after));
    this.#group.workers.add(this);
  }

  protected exit(): void {
    this.#group.workers.delete(this);
    if (this.#spec.broadcast) this.#partition.groups.delete(this.#spec.group);
  }

  protected wakeOthers(): void {
    this.#group.wake(this);
  }

  protected claim(haul: Haul<Message>): void {
    const { stream, rule } = this.#spec;
    this.#partition.releaseDelayed(haul.now);
    for (const { message, release } of this.#group.take(rule, haul)) {
      const end = () => {
        this.#unlock(message);
        release();
      };
      message.worker = this.id;
      haul.items.push({
        ...this.hold(message.entry.id, message, end),
        name: stream.name,
        attempt: message.attempts + 1,
        suspect: false,
        limited: message.key !== undefined || rule.globalConcurrency !== undefined,
        envelope: "",
        body: "",
        fields: message.entry.fields,
        partition: this.#partition.number,
        foreseen: undefined,
      });
    }
    haul.expect(this.#partition.delayed.next);
  }

  protected apply(message: Pending, settlement: MessageSettlement, now: number): boolean {
    const { keys = [] } = settlement;
    for (let place = 0; place < keys.length; place += 2)
      if (keys[place + 1]) this.#partition.done.set(keys[place] as string, true, now + Number(keys[place + 1]));
    return this.#group.settle(message, settlement, now);
  }

  protected doChores(now: number): string[] {
    const group = this.#group;
    this.#partition.releaseDelayed(now);
    if (this.#spec.retention) this.#partition.trim(now - this.#spec.retention);
    const { lost } = group.standing(now);
    reportLoss(this.#parts.logger, this.label, lost - group.told);
    group.told = lost;
    return [];
  }

  #tryReserve(reservation: Reservation, now: number): Reserved {
    const { key } = reservation;
    const message = this.heldBy(reservation);
    if (!message) return "released";
    if (this.#partition.done.get(key, now)) return "done";
    if (upsert(this.#group.locks, key, () => ({ holder: message, followers: [] })).holder !== message) return "busy";
    upsert(this.#locked, message, () => new Set<string>()).add(key);
    return "go";
  }

  #unlock(message: Pending): void {
    const group = this.#group;
    for (const key of this.#locked.get(message) ?? []) {
      for (const follower of group.locks.get(key)?.followers ?? []) group.retryAt(follower, 0);
      group.locks.delete(key);
    }
    this.#locked.delete(message);
  }
}
