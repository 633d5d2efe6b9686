import { hostname } from "node:os";
import { list, Portion, Presence, type Space } from "@scallion/redis";
import {
  Batcher,
  CRASH_RULE,
  type Exchange,
  type Exchanged,
  type Heartbeat,
  type Hints,
  type Item,
  LIVENESS,
  type WorkSettings,
} from "@scallion/runtime";
import type { Demand, JobSource, Report } from "../store.ts";
import { byColumn, toItems } from "./claims.ts";
import { type Retention, scripts } from "./scripts.ts";
import type { RedisServer } from "./server.ts";

export interface SourceOptions extends Demand {
  readonly space: Space;
  readonly server: RedisServer;
  readonly queue: string;
  readonly retention: Retention;
}

export class RedisJobSource implements JobSource {
  readonly label: string;
  readonly #options: SourceOptions;
  readonly #presence: Presence;
  readonly #portion = new Portion();
  readonly #reports: Batcher<Report, void>;

  constructor(options: SourceOptions, settings: WorkSettings) {
    const { space, queue } = options;
    this.label = `the queue "${queue}"`;
    this.#options = options;
    this.#presence = new Presence(space, `${space.base}work`, settings);
    this.#reports = new Batcher({
      size: (report) => report.value.length,
      maxInFlight: 1,
      write: (reports) => space.try(scripts.progress, { worker: this.#presence.worker, reports }).then(() => []),
    });
  }

  get connected(): boolean {
    return this.#presence.connected;
  }

  join(hints: Hints): Promise<void> {
    return this.#presence.join(hints);
  }

  async exchange({ call, settlements, want, free, takesSuspect }: Exchange): Promise<Exchanged<Item>> {
    const { space, limits } = this.#options;
    const rules = this.#options.rules();
    const reply = await space.try(scripts.exchange, {
      call: space.link.receipt(call),
      worker: this.#presence.worker,
      settled: byColumn(settlements),
      ...this.#portion.of({ want, free }),
      takesSuspect,
      rules,
      limits,
      suspectAfter: LIVENESS.suspectAfter,
    });
    this.#portion.note(list(reply.ids).length, reply.attachments);
    const { dueIn, tight, throttled } = reply;
    return { refused: list(reply.refused), items: toItems(reply, call.number, rules, limits), dueIn, tight, throttled };
  }

  report(report: Report): Promise<void> {
    return this.#reports.add(report);
  }

  async beat(): Promise<Heartbeat> {
    const { rules, limits, retention, expectTick, server } = this.#options;
    const about = { names: Object.keys(rules()), rules: rules(), limits, host: hostname(), pid: process.pid };
    const beat = await this.#presence.beat(scripts.beat, { about, crash: CRASH_RULE, retention });
    // A worker that the server did not know may have been lost with its data.
    if (beat.newcomer) await server.enlist(true);
    expectTick(beat.tickIn);
    return beat;
  }

  async cancelled(ids: readonly string[]): Promise<readonly string[]> {
    return list(await this.#options.space.try(scripts.cancelled, { worker: this.#presence.worker, ids }));
  }

  leave(): Promise<void> {
    return this.#presence.leave(scripts.leave, {});
  }
}
