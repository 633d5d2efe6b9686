// Jobs, runs and messages in one shape, and finding one by its id.
import { type Headers, NotFoundError, UsageError } from "@scallion/kernel";
import type { Job, JobInfo } from "@scallion/queue";
import type { Status } from "@scallion/runtime";
import type { Broker, MessageInfo, TrackedMessage } from "@scallion/streams";
import type { Run, RunInfo } from "@scallion/workflow";
import { MESSAGE_ID, unlessMissing } from "../inspect.ts";
import { labelOf, type Place, type Scope } from "./places.ts";
import { gather, membersOf, type Sources, type WorkSource } from "./sources.ts";

/** A job, a run or a message. */
export interface Item extends Place {
  readonly id: string;
  readonly name: string;
  /** Undefined for a message, which has one in each group: see `ItemTree.deliveries`. */
  readonly status: Status | undefined;
  readonly key: string | undefined;
  readonly input: unknown;
  /** The fields of a message that cannot be decoded. */
  readonly fields?: Record<string, string>;
  readonly headers: Headers;
  readonly metadata: unknown;
  readonly sentAt: Date;
  readonly priority?: number;
  readonly dueAt?: Date | undefined;
  readonly endedAt?: Date | undefined;
  readonly worker?: string | undefined;
  /** A job's progress, or a run's state. */
  readonly progress?: unknown;
  /** The id of the run that started it. */
  readonly parent?: string | undefined;
  /** How many of its attempts have failed. */
  readonly failures?: number;
  /** Its latest. */
  readonly error?: Error | undefined;
}

export interface FoundWork {
  readonly item: Item;
  readonly home: WorkSource;
}

export interface FoundMessage {
  readonly item: Item;
  readonly broker: Broker;
  readonly message: TrackedMessage;
}

export type Found = FoundWork | FoundMessage;

export const handleOf = (home: WorkSource, id: string): Job | Run =>
  home.kind === "task" ? home.engine.job(id) : home.engine.run(id);

export function itemOfWork({ kind, source }: WorkSource, info: JobInfo | RunInfo): Item {
  if ("errors" in info) {
    const { errors, ...job } = info;
    return { kind, source, ...job, failures: errors.at(-1)?.attempt ?? 0, error: errors.at(-1)?.error };
  }
  const { state, ...run } = info;
  return { kind, source, ...run, progress: state };
}

export function itemOfMessage(
  stream: string,
  { body, publishedAt, raw, id, key, headers, metadata }: MessageInfo,
): Item {
  const own = { id, name: stream, status: undefined, key, input: body, headers, metadata, sentAt: publishedAt };
  return { kind: "message", source: stream, ...own, ...(body === undefined && { fields: raw.fields }) };
}

async function readWork(home: WorkSource, id: string): Promise<FoundWork[]> {
  const info = await handleOf(home, id).info().catch(unlessMissing);
  return info ? [{ home, item: itemOfWork(home, info) }] : [];
}

async function readMessages(sources: Sources, id: string, scope: Scope): Promise<FoundMessage[]> {
  const broker = sources.broker(scope);
  if (!broker || !MESSAGE_ID.test(id)) return [];
  const found = (await sources.streams(scope)).map(async (stream) => {
    const message = await broker.message(stream, id).catch(unlessMissing);
    if (!message) return [];
    const deliveries = message.deliveries.filter(({ group }) => (scope.group ?? group) === group);
    return [{ broker, message: { ...message, deliveries }, item: itemOfMessage(stream, message) }];
  });
  return (await Promise.all(found)).flat();
}

/** All that has this id, and why any place could not be asked. */
export function search(sources: Sources, id: string, scope: Scope): Promise<{ found: Found[]; errors: Error[] }> {
  const inFamilies = sources.families(scope).map(async (family) => {
    const members = await membersOf(family, scope);
    return (await Promise.all(members.map((home) => readWork(home, id)))).flat();
  });
  return gather<Found>([...inFamilies, readMessages(sources, id, scope)]);
}

/** The one thing that has this id. To read it, a server that is down matters only if it is not on the other. */
export async function findOne(sources: Sources, id: string, scope: Scope, purpose: "read" | "change"): Promise<Found> {
  const { found, errors } = await search(sources, id, scope);
  const [first, second] = found;
  if (errors[0] && (!first || purpose === "change")) throw errors[0];
  if (!first) throw new NotFoundError(`No job, run or message has the id "${id}"`);
  if (!second) return first;
  const places = found.map(({ item }) => `the ${labelOf(item)}`).join(" and in ");
  throw new UsageError(`The id "${id}" is in ${places}. Say which one is meant`);
}
