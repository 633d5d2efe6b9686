import { type Duration, type Kind, UsageError } from "@scallion/kernel";
import { defineTask } from "@scallion/queue";
import { callback, type Serializer, storable } from "@scallion/runtime";
import { type Broker, defineStream } from "@scallion/streams";
import { defineWorkflow } from "@scallion/workflow";
import { z } from "zod";
import { kind, type ProgressOptions, progressOptions } from "./options.ts";
import { labelOf, type Place, placeOf } from "./places.ts";
import { type Family, membersOf, type Sources, type WorkSource } from "./sources.ts";

/** Where `send` sends. */
export interface SendTarget {
  kind: Kind;
  /** The name of the task, the workflow or the stream. */
  name: string;
  /** The queue or the schema. It is needed only if there are several. */
  source?: string;
}

/** They apply to every input. */
export interface OperatorSendOptions extends ProgressOptions {
  /** For a single input. */
  id?: string;
  key?: string;
  delay?: Duration;
  /** Not for a message. */
  priority?: number;
  headers?: Record<string, unknown>;
  metadata?: unknown;
  /** Names an input in errors, by its place from 0. */
  label?: (place: number) => string;
}

/** What became of one input, signal or event. */
export interface Receipt extends Place {
  readonly id: string;
  readonly duplicate: boolean;
}

export const sendTarget = z.strictObject({ kind, name: storable, source: storable.exactOptional() });
/** The engine checks the rest. */
export const operatorSendOptions = progressOptions
  .extend({ label: callback<(place: number) => string>().optional() })
  .loose();

type Outlet = {
  place: Place;
  send(inputs: readonly unknown[], options: object): Promise<ReadonlyArray<Omit<Receipt, keyof Place>>>;
};

const INPUTS_IN_A_CALL = 5000;

/** Among several, the one whose live workers handle the name. */
async function homeFor(family: Family, name: string): Promise<WorkSource> {
  const all = await membersOf(family, {});
  if (all.length <= 1) return all[0] ?? family.open(family.usual);
  const workers = await Promise.all(all.map(({ engine }) => engine.workers()));
  const [first, second] = all.filter((_, at) => workers[at]?.some(({ names }) => names.includes(name)));
  if (first && !second) return first;
  throw new UsageError(`Say where "${name}" is to go: ${all.map((home) => `the ${labelOf(home)}`).join(", or ")}`);
}

async function outletFor(sources: Sources, target: z.output<typeof sendTarget>): Promise<Outlet> {
  const { kind, name, source } = target;
  if (kind === "message") {
    const [broker, stream] = [sources.broker(target) as Broker, defineStream(name)];
    return {
      place: { kind, source: name },
      send: (bodies, options) => broker.publishMany(bodies.map((body) => ({ stream, body, options }))),
    };
  }
  const [family] = sources.families(target) as [Family];
  const home = source === undefined ? await homeFor(family, name) : family.open(source);
  const [task, workflow] = [defineTask(name), defineWorkflow(name)];
  return {
    place: placeOf(home),
    send: (inputs, options) =>
      home.kind === "task"
        ? home.engine.enqueueMany(inputs.map((input) => ({ task, input, options })))
        : home.engine.startMany(inputs.map((input) => ({ workflow, input, options }))),
  };
}

export async function send(
  sources: Sources,
  serializer: Serializer | undefined,
  target: z.output<typeof sendTarget>,
  inputs: readonly unknown[],
  { onProgress, label = (place) => `input ${place + 1}`, ...options }: z.output<typeof operatorSendOptions>,
): Promise<Receipt[]> {
  if (!Array.isArray(inputs)) throw new UsageError("send() takes an array of inputs");
  if (options.id !== undefined && inputs.length > 1)
    throw new UsageError(`An id is for one input, and there are ${inputs.length}`);
  // They go in parts, so one that cannot be stored must be found before the first part has left.
  for (const [place, input] of inputs.entries()) serializer?.encode(input, label(place));
  // An app's own hooks and schemas can refuse more than that.
  const partSize = serializer ? INPUTS_IN_A_CALL : inputs.length;

  const outlet = await outletFor(sources, target);
  const sent: Receipt[] = [];
  while (sent.length < inputs.length) {
    const part = inputs.slice(sent.length, sent.length + partSize);
    const receipts = await outlet.send(part, options).catch((error: Error) => {
      if (sent.length > 0)
        error.message += `. All before ${label(sent.length)} was sent, and nothing after ${label(sent.length + part.length - 1)}`;
      throw error;
    });
    for (const { id, duplicate } of receipts) sent.push({ ...outlet.place, id, duplicate });
    onProgress?.(sent.length, inputs.length);
  }
  return sent;
}
