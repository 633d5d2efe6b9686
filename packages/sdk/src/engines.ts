import { UsageError } from "@scallion/kernel";
import { createQueue, type Queue } from "@scallion/queue";
import { type Broker, createBroker } from "@scallion/streams";
import { createWorkflows, type Workflows } from "@scallion/workflow";
import type { AppSettings } from "./options.ts";

interface ByName {
  queue: Queue;
  workflows: Workflows;
  broker: Broker;
}

/** The engines that an app has a server for. */
export class Engines {
  readonly all: readonly ByName[keyof ByName][];
  readonly #byName: Partial<ByName>;

  constructor({ redis, prefix, postgres, schema, queue, workflows, broker, ...shared }: AppSettings) {
    this.#byName = {
      ...(redis !== undefined && {
        queue: createQueue({ ...shared, ...queue, redis, prefix } as never),
        broker: createBroker({ ...shared, ...broker, redis, prefix } as never),
      }),
      ...(postgres !== undefined && {
        workflows: createWorkflows({ ...shared, ...workflows, postgres, schema } as never),
      }),
    };
    this.all = Object.values(this.#byName);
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
