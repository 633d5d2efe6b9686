import { NotFoundError } from "@scallion/kernel";
import type { JobInfo, Queue } from "@scallion/queue";
import { checkName, count, parseOptions, storable } from "@scallion/runtime";
import type { Broker, TrackedMessage } from "@scallion/streams";
import type { RunInfo, StepRecord, Workflows } from "@scallion/workflow";
import { z } from "zod";
import type { Lineage, Offspring, Whereabouts } from "./lineage/lineage.ts";

interface Node<Kind, Info> {
  readonly kind: Kind;
  /** For a step, its name. */
  readonly id: string;
  /** Of its workflow, step, task or stream. */
  readonly name: string;
  /** A job's queue, or a message's stream. */
  readonly queue: string | undefined;
  /** If a message's handler sent it, that handler's group. */
  readonly group: string | undefined;
  /** Undefined if its record has been removed, or is out of reach. */
  readonly info: Info;
  readonly children: readonly WorkTree[];
  /** It has more children than `limit` left room for. */
  readonly truncated: boolean;
}

/** A piece of work, and all that came from it. */
export type WorkTree =
  | Node<"workflow", RunInfo | undefined>
  | Node<"step", StepRecord>
  | Node<"task", JobInfo | undefined>
  | Node<"message", TrackedMessage | undefined>;

/** Where `inspect` starts, and how far it goes. */
export interface InspectOptions {
  /** By default it is the first that has the id, in this order: a run, a job, a message. */
  kind?: Whereabouts["kind"];
  /** The queue or stream to look in. */
  queue?: string;
  /** The most nodes that the tree may have. Default 1,000. */
  limit?: number;
}

/** Where `inspect` looks. */
export interface Reach {
  readonly workflows: Workflows | undefined;
  readonly queues: readonly Queue[];
  readonly broker: Broker | undefined;
  readonly lineage: Lineage | undefined;
}

type Lead = Whereabouts & Partial<Offspring>;
type Info = RunInfo | JobInfo | TrackedMessage;

const inspectOptions = z.strictObject({
  kind: z.enum(["workflow", "task", "message"]).optional(),
  queue: storable.optional(),
  limit: count.default(1000),
});
export const MESSAGE_ID = /^\d{1,19}-\d{1,19}(\/\d+)?$/;
const LARGEST_PAGE = 1000;
/** What was sent this long before its sender was came from earlier work with the same id. Clocks differ by less. */
const CLOCK_MARGIN = 60_000;

/** For what may have been removed at any moment. */
export function unlessMissing(error: unknown): undefined {
  if (!(error instanceof NotFoundError)) throw error;
}

const keyOf = ({ kind, queue, id }: Whereabouts) => JSON.stringify([kind, queue, id]);
const runAt = (id: string): Whereabouts => ({ kind: "workflow", queue: "", id });

export async function inspect(reach: Reach, id: string, options?: InspectOptions): Promise<WorkTree> {
  checkName("An id", id);
  const { kind, queue, limit } = parseOptions(inspectOptions, options, "inspect()");
  const streams = MESSAGE_ID.test(id) ? ((await reach.broker?.stats()) ?? []).map(({ stream }) => stream) : [];
  const places: Whereabouts[] = [
    runAt(id),
    ...reach.queues.map(({ name }) => ({ kind: "task", queue: name, id }) as const),
    ...[...new Set(streams)].map((stream) => ({ kind: "message", queue: stream, id }) as const),
  ].filter((place) => (kind ?? place.kind) === place.kind && (queue ?? place.queue) === place.queue);

  const reader = new TreeReader(reach, limit);
  for (const place of places) if (await reader.read(place)) return reader.from(place);
  throw new NotFoundError(`There is no run, job or message "${id}": it never existed, or its record was removed`);
}

/** Visits each piece of work once, since one that was a duplicate can have several senders, or be its own. */
class TreeReader {
  readonly #reach: Reach;
  readonly #seen = new Set<string>();
  #room: number;

  constructor(reach: Reach, limit: number) {
    this.#reach = reach;
    this.#room = limit - 1;
  }

  async read({ kind, queue, id }: Whereabouts): Promise<Info | undefined> {
    const { workflows, queues, broker } = this.#reach;
    if (kind === "workflow") return workflows?.run(id).info().catch(unlessMissing);
    if (kind === "task")
      return queues
        .find(({ name }) => name === queue)
        ?.job(id)
        .info()
        .catch(unlessMissing);
    return broker?.message(queue, id).catch(unlessMissing);
  }

  async from(lead: Lead): Promise<WorkTree> {
    const { kind, id, queue, group } = lead;
    this.#seen.add(keyOf(lead));
    const info = await this.read(lead);
    const [steps, leads] = await Promise.all([
      kind === "workflow" && info ? this.#stepsOf(id) : [],
      this.#leadsOf(lead, info),
    ]);
    const shown = this.#fit(steps).map((step) => ({ step, leads: this.#claim(leadsIn(step, leads)) }));
    const rest = this.#claim(shown.length < steps.length ? [] : leads);
    const children = await Promise.all([
      ...shown.map(({ step, leads }) => this.#stepNode(step, leads)),
      ...rest.fitting.map((each) => this.from(each)),
    ]);
    const name = info && "name" in info ? info.name : (lead.name ?? queue);
    const truncated = shown.length < steps.length || rest.truncated;
    return { kind, id, name, queue: queue || undefined, group, info, children, truncated } as WorkTree;
  }

  async #stepNode(
    info: StepRecord,
    { fitting, truncated }: { fitting: Lead[]; truncated: boolean },
  ): Promise<WorkTree> {
    const children = await Promise.all(fitting.map((lead) => this.from(lead)));
    const { name } = info;
    return { kind: "step", id: name, name, queue: undefined, group: undefined, info, children, truncated };
  }

  async #stepsOf(id: string): Promise<StepRecord[]> {
    return (await this.#reach.workflows?.run(id).steps().catch(unlessMissing)) ?? [];
  }

  /** All of them, or more new ones than there is room for, which shows that the tree is truncated. */
  async #leadsOf(parent: Lead, info: Info | undefined, limit = this.#room + 1): Promise<Lead[]> {
    const [runs, offspring = []] = await Promise.all([
      parent.kind === "workflow" ? this.#runsStartedBy(parent.id, limit) : [],
      this.#reach.lineage?.offspringOf(parent, limit),
    ]);
    const since = info && "sentAt" in info ? info.sentAt.getTime() - CLOCK_MARGIN : 0;
    const leads = [...runs, ...offspring.filter(({ sentAt }) => sentAt >= since)];
    const fresh = new Set(leads.map(keyOf).filter((key) => !this.#seen.has(key)));
    const enough = fresh.size > this.#room || Math.max(runs.length, offspring.length) < limit;
    return enough ? leads : this.#leadsOf(parent, info, limit * 2);
  }

  async #runsStartedBy(parent: string, most: number): Promise<Lead[]> {
    const runs: Lead[] = [];
    let cursor: string | undefined;
    do {
      const page = await this.#reach.workflows?.list({ parent, limit: Math.min(LARGEST_PAGE, most), cursor });
      runs.push(...(page?.items ?? []).map(({ id }) => runAt(id)));
      cursor = page?.cursor;
    } while (cursor !== undefined && runs.length < most);
    return runs.reverse();
  }

  /** Those that no other part of the tree has, as far as there is room. */
  #claim(leads: readonly Lead[]): { fitting: Lead[]; truncated: boolean } {
    const fresh = leads.filter((lead) => !this.#seen.has(keyOf(lead)) && this.#seen.add(keyOf(lead)));
    const fitting = this.#fit(fresh);
    return { fitting, truncated: fitting.length < fresh.length };
  }

  #fit<Item>(items: readonly Item[]): Item[] {
    const fitting = items.slice(0, this.#room);
    this.#room -= fitting.length;
    return fitting;
  }
}

/** What one step sent or started. `ctx.invoke` is a step whose result names its run. */
function leadsIn({ kind, sent, run, result }: StepRecord, ofItsRun: readonly Lead[]): Lead[] {
  if (sent) return [sent];
  if (kind === "child" && run !== undefined) return [runAt(run)];
  const { id } = Object(result);
  return kind === "step" && typeof id === "string" ? ofItsRun.filter((lead) => lead.id === id) : [];
}
