import { UsageError } from "@scallion/kernel";
import {
  type BatchSettings,
  batchSupply,
  type Handler,
  type Opened,
  type Route,
  type Supply,
  type WorkSettings,
} from "@scallion/runtime";
import type { Chores } from "./chores.ts";
import type { Workflow } from "./contract.ts";
import { DEFAULT_QUEUE } from "./default-queue.ts";
import type { WorkflowsSettings } from "./options.ts";
import type { Relay } from "./outbox/relay.ts";
import { BatchedRun, RunExecution } from "./run/execution.ts";
import type { Toolkit } from "./run/pass.ts";
import type { ClaimedRun, Demand, WorkflowStore } from "./store.ts";

export interface Staffed extends Handler {
  readonly workflow: Workflow;
  /** It runs while any of these holds, or always if there are none. */
  readonly windows: ReadonlyArray<(moment: number) => boolean>;
}

export interface RosterParts {
  readonly store: WorkflowStore;
  readonly toolkit: Toolkit;
  readonly chores: Chores;
  readonly relay: Relay;
  readonly queues: WorkflowsSettings["queues"];
  addSupply(supply: Supply): void;
  expectTick(ms: number | undefined): void;
}

type Work = WorkSettings & { readonly queues?: readonly string[] | undefined };

/** Which handlers each of a worker's lanes has: there is one lane for each named queue, and one for each batch handler. */
export class Roster {
  readonly #parts: RosterParts;
  readonly #queues = new Map<string, Map<string, Staffed>>();
  readonly #known = new Set<string>();

  constructor(parts: RosterParts) {
    this.#parts = parts;
    this.#laneOf(DEFAULT_QUEUE);
  }

  add(handler: Staffed): void {
    this.#laneOf(handler.workflow.queue).set(handler.workflow.name, handler);
  }

  addBatched(handler: Staffed, settings: BatchSettings): void {
    const { name, queue } = handler.workflow;
    const open = (route: Route, work: WorkSettings) =>
      this.#open(queue, new Map([[name, { ...handler, route }]]), work);
    this.#supply(queue, batchSupply(handler.route, settings, open, this.#optionsOf(queue).concurrency));
  }

  /** A misspelt name would leave a worker with nothing to do. */
  check(queues: readonly string[] = []): void {
    const unknown = queues.find((queue) => !this.#known.has(queue));
    if (unknown !== undefined) throw new UsageError(`No handler here is on the queue "${unknown}"`);
  }

  #optionsOf(queue: string): WorkflowsSettings["queues"][string] {
    return (Object.hasOwn(this.#parts.queues, queue) && this.#parts.queues[queue]) || {};
  }

  #laneOf(queue: string): Map<string, Staffed> {
    const known = this.#queues.get(queue);
    if (known) return known;
    const handlers = new Map<string, Staffed>();
    const { concurrency } = this.#optionsOf(queue);
    this.#queues.set(queue, handlers);
    this.#supply(queue, {
      slots: (workers) => concurrency ?? workers,
      open: (work) => this.#open(queue, handlers, work),
    });
    return handlers;
  }

  #supply(queue: string, supply: Supply<ClaimedRun>): void {
    this.#known.add(queue);
    this.#parts.addSupply({ ...supply, wanted: (work: Work) => work.queues?.includes(queue) ?? true });
  }

  #open(queue: string, handlers: ReadonlyMap<string, Staffed>, work: WorkSettings): Opened<ClaimedRun> {
    const { store, toolkit, chores, relay, expectTick } = this.#parts;
    const { globalConcurrency, rate } = this.#optionsOf(queue);
    const demand: Demand = {
      queue,
      limits: { globalConcurrency, rate },
      names: () => [...handlers.keys()],
      rules(now) {
        const open = [...handlers].filter(
          ([, { windows }]) => windows.length === 0 || windows.some((holds) => holds(now)),
        );
        return Object.fromEntries(open.map(([name, { rule }]) => [name, rule]));
      },
      triggers: () => chores.triggers.filter(({ workflow }) => handlers.has(workflow)),
      onDispatch: () => chores.dispatchSoon(),
      onBeat(tickIn) {
        expectTick(tickIn);
        chores.sweepSoon();
        relay.start();
      },
    };
    const workbench = { source: store.source(demand, work), toolkit, stopping: false };
    return {
      source: workbench.source,
      begin(run) {
        const { route, workflow } = handlers.get(run.name) as Staffed;
        return route.gatherer ? new BatchedRun(run, route) : new RunExecution(run, route, workflow, workbench);
      },
      hurry(stopping) {
        workbench.stopping = stopping;
      },
    };
  }
}
