import { type Duration, type Headers, type Logger, UsageError } from "@scallion/kernel";
import { z } from "zod";
import { Alarm } from "../alarm.ts";
import type { Intake, Order } from "../intake.ts";
import { checkName, duration, type Limits, parseOptions, type SendOptions, sendOptions } from "../options.ts";
import { type PlacementOptions, placementOptions } from "../placement.ts";
import { detached } from "../timing.ts";
import type { Serializer } from "../values/serializer.ts";
import type { ScheduleStore, StoredSchedule } from "./store.ts";
import { nextTick, type Timing } from "./timing.ts";

type When =
  | {
      /** Five fields, or six with seconds first. */
      cron: string;
      /** An IANA name. Default "UTC". */
      timezone?: string;
      every?: never;
    }
  | { every: Duration; cron?: never; timezone?: never };

/** When a schedule ticks, by `cron` or `every`, and what each tick sends. */
export type ScheduleOptions<Input, Metadata> = When &
  (undefined extends Input ? { input?: Input } : { input: Input }) &
  SendOptions<Metadata> &
  Pick<PlacementOptions, "key" | "priority" | "expiresIn"> & {
    /** A tick sends nothing while the work of an earlier one has not ended. */
    skipIfUnfinished?: boolean;
  };

/** A schedule as it is stored. */
export interface Schedule {
  readonly name: string;
  /** The task or workflow that it sends. */
  readonly target: string;
  readonly cron?: string;
  readonly timezone?: string;
  readonly every?: number;
  readonly input: unknown;
  readonly headers: Headers;
  readonly metadata: unknown;
  readonly nextAt: Date;
}

/** The schedules of a queue or a schema, whichever process added them. */
export interface Schedules {
  /** By name. */
  list(): Promise<Schedule[]>;
  /** Gives false if there was none. Nothing else removes a schedule. */
  remove(name: string): Promise<boolean>;
}

interface Template {
  readonly target: string;
  readonly queue: string;
  readonly envelope: string;
  readonly body: string;
  readonly placement: object;
}

export interface SchedulerParts {
  readonly store: ScheduleStore;
  readonly intake: Intake<{ readonly id: string }>;
  readonly serializer: Serializer;
  readonly limits: Limits;
  readonly logger: Logger;
  /** Whether this process has a worker running. Only those fire ticks. */
  working(): boolean;
}

const scheduleOptions = sendOptions.extend({
  ...placementOptions.pick({ key: true, priority: true, expiresIn: true }).shape,
  // croner would take a date for a schedule of one tick, in this machine's own zone.
  cron: z
    .string()
    .regex(/^[^:]+$/, "expected five or six fields")
    .optional(),
  timezone: z.string().optional(),
  every: duration.refine((ms) => ms >= 100, "expected at least 100 ms").optional(),
  input: z.unknown().optional(),
  skipIfUnfinished: z.boolean().optional(),
});

/** How long a tick is left to the process that took it. One whose hook threw, or whose process died, is then retried. */
const LEASE = 2000;

/** There is no leader: every worker's process looks for ticks that are due, and the store lets one fire each. */
export class Scheduler implements Schedules {
  readonly #parts: SchedulerParts;
  /** An outage is for the heartbeat to report, and its next success sets this again. */
  readonly #alarm = new Alarm(() => this.#parts.working() && void this.fireDue().catch(() => {}));

  constructor(parts: SchedulerParts) {
    this.#parts = parts;
  }

  /** The same, on another way into the store. */
  on(store: ScheduleStore): Scheduler {
    return new Scheduler({ ...this.#parts, store, working: () => false });
  }

  async put(name: string, { contract, queue }: Order, options: unknown): Promise<void> {
    const { store, intake, limits } = this.#parts;
    checkName("A schedule's name", name, limits.name);
    const where = `schedule("${name}")`;
    const { cron, timezone, every, input, skipIfUnfinished, headers, metadata, ...rest } = parseOptions(
      scheduleOptions,
      options,
      where,
    );
    const timing = timingOf(cron, timezone, every);
    if (!timing) throw new UsageError(`${where} takes either cron, with an optional timezone, or every`);
    if (nextTick(timing, Date.now()) === undefined) throw new UsageError(`The cron "${cron}" would never fire`);

    const placement = { ...rest, ...(skipIfUnfinished && { unique: `schedule ${name}` }) };
    const { envelope, body } = await intake.prepare(
      intake.draft({ contract, queue, headers, metadata, placement }, input),
    );
    const template: Template = { target: contract.name, queue, envelope, body, placement };
    const now = await store.now();
    const nextAt = nextTick(timing, now) ?? now;
    await store.put({ name, timing: JSON.stringify(timing), template: JSON.stringify(template), nextAt });
    this.expect(nextAt - now);
  }

  async list(): Promise<Schedule[]> {
    const schedules = (await this.#parts.store.list()).map((stored) => {
      const { order, input } = this.#open(stored);
      const { contract, headers, metadata } = order;
      return {
        name: stored.name,
        target: contract.name,
        ...JSON.parse(stored.timing),
        input,
        headers,
        metadata,
        nextAt: new Date(stored.nextAt),
      };
    });
    return schedules.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async remove(name: string): Promise<boolean> {
    checkName("A schedule's name", name);
    return this.#parts.store.remove(name);
  }

  /** A tick is due in `ms`. */
  expect(ms: number | undefined): void {
    // A timer can fire a millisecond early.
    if (ms !== undefined) this.#alarm.set(ms + 1);
  }

  async fireDue(): Promise<void> {
    for (;;) {
      const { now, due, dueIn } = await this.#parts.store.lease(LEASE);
      if (due.length === 0) return this.expect(dueIn);
      await Promise.all(due.map((schedule) => detached(() => this.#fire(schedule, now))));
    }
  }

  async #fire(schedule: StoredSchedule, now: number): Promise<void> {
    const { store, intake, logger } = this.#parts;
    const { name, nextAt: at } = schedule;
    try {
      const tick = { name, at, nextAt: nextTick(JSON.parse(schedule.timing), now, at) };
      const { order, input } = this.#open(schedule);
      await intake.send(intake.draft(order, input), (work) => store.fire(tick, work).then(() => work));
    } catch (err) {
      if (this.#parts.working())
        logger.error({ err, schedule: name }, "A schedule's tick could not be sent, and will be retried");
    }
  }

  #open({ name, template }: StoredSchedule): { order: Order; input: unknown } {
    const { serializer } = this.#parts;
    const { target, queue, envelope, body, placement } = JSON.parse(template) as Template;
    const order = {
      contract: { name: target, schema: undefined },
      queue,
      placement,
      schedule: name,
      ...serializer.decodeEnvelope(envelope),
    };
    return { order, input: serializer.decode(body, `the input of the schedule "${name}"`) };
  }
}

function timingOf(cron?: string, timezone?: string, every?: number): Timing | undefined {
  if (every === undefined) return cron === undefined ? undefined : { cron, timezone: timezone ?? "UTC" };
  return cron === undefined && timezone === undefined ? { every } : undefined;
}
