import { list, type Space } from "@scallion/redis";
import type { DueSchedules, NewWork, ScheduleStore, StoredSchedule, Tick } from "@scallion/runtime";
import { toArguments } from "./new-jobs.ts";
import { scripts } from "./scripts.ts";
import type { RedisServer } from "./server.ts";

const TICKS_IN_A_CALL = 100;

export class RedisSchedules implements ScheduleStore {
  readonly #space: Space;
  readonly #server: RedisServer;

  constructor(space: Space, server: RedisServer) {
    this.#server = server;
    this.#space = space;
  }

  async now(): Promise<number> {
    return (await this.#space.read(scripts.leaseTicks, { most: 0, ms: 0 })).now;
  }

  async put(schedule: StoredSchedule): Promise<void> {
    await this.#space.write(scripts.putSchedule, { name: schedule.name, schedule });
    await this.#server.enlist();
  }

  remove(name: string): Promise<boolean> {
    return this.#space.write(scripts.putSchedule, { name });
  }

  async list(): Promise<StoredSchedule[]> {
    const found = await this.#space.link.readHash(`${this.#space.base}schedules`);
    return [...found.values()].map((json) => JSON.parse(json));
  }

  async lease(ms: number): Promise<DueSchedules> {
    const leased = await this.#space.read(scripts.leaseTicks, { most: TICKS_IN_A_CALL, ms });
    return { ...leased, due: list(leased.due) };
  }

  async fire(tick: Tick, job: NewWork): Promise<void> {
    const { placements, payloads } = toArguments([job], this.#space.link.now);
    await this.#space.read(scripts.fireTick, { ...tick, placements }, payloads);
  }
}
