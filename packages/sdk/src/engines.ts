import { UsageError } from "@scallion/kernel";
import { createQueue, type Queue } from "@scallion/queue";
import { type Broker, createBroker } from "@scallion/streams";
import { createWorkflows, type Workflows } from "@scallion/workflow";
import { crossingsTo } from "./crossings.ts";
import type { Reach } from "./inspect.ts";
import type { Lineage } from "./lineage/lineage.ts";
import { openLineage } from "./lineage/stores.ts";
import { type AppSettings, onBehalfOf } from "./options.ts";

interface ByName {
  queue: Queue;
  workflows: Workflows;
  broker: Broker;
}

const MAKERS: Record<keyof ByName, (options: never) => unknown> = {
  queue: createQueue,
  workflows: createWorkflows,
  broker: createBroker,
};

const open = (name: keyof ByName, options: object): Partial<ByName> => ({
  [name]: onBehalfOf(`createApp(), in its ${name}`, () => MAKERS[name](options as never)),
});

/** The engines that an app has a server for. */
export class Engines {
  readonly all: readonly ByName[keyof ByName][];
  readonly lineage: Lineage | undefined;
  readonly #byName: Partial<ByName>;

  constructor({
    redis,
    prefix,
    postgres,
    schema,
    store = {},
    queue,
    workflows,
    broker,
    lineage,
    ...shared
  }: AppSettings) {
    const [onRedis, onPostgres] = [
      { ...shared, redis, prefix },
      { ...shared, postgres, schema },
    ];
    this.#byName = {
      ...((redis ?? store.queue) !== undefined && open("queue", { ...onRedis, ...queue, store: store.queue })),
      ...((redis ?? store.broker) !== undefined && open("broker", { ...onRedis, ...broker, store: store.broker })),
      ...((postgres ?? store.workflows) !== undefined &&
        open("workflows", { ...onPostgres, ...workflows, store: store.workflows })),
    };
    this.all = Object.values(this.#byName);
    const { queue: jobs, broker: streams, workflows: runs } = this.#byName;
    const crossings = crossingsTo(
      () => this.get("queue"),
      () => this.get("broker"),
    );
    runs?.bridge.join(
      [jobs, streams].flatMap((engine) => engine?.inlet ?? []),
      crossings,
    );
    if (lineage > 0 && (jobs || streams)) {
      this.lineage = openLineage(onRedis as never, lineage);
      for (const engine of this.all) (engine as Queue).use(this.lineage);
    }
  }

  get reach(): Reach {
    const { queue, broker, workflows } = this.#byName;
    return { queues: queue ? [queue] : [], broker, workflows, lineage: this.lineage };
  }

  get named(): Array<[name: string, engine: ByName[keyof ByName]]> {
    return Object.entries(this.#byName);
  }

  get<Name extends keyof ByName>(name: Name): ByName[Name] {
    const engine = this.#byName[name];
    if (engine) return engine;
    const server = name === "workflows" ? "postgres" : "redis";
    throw new UsageError(`This app has no ${name}, because createApp() was given no ${server}`);
  }
}
