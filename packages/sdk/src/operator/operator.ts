import { UsageError } from "@scallion/kernel";
import { type Check, checkName, type Page, parseOptions, Serializer, storable } from "@scallion/runtime";
import type { Broker, TailOptions } from "@scallion/streams";
import { defineEvent, type Workflows } from "@scallion/workflow";
import { z } from "zod";
import { onBehalfOf } from "../options.ts";
import {
  oneSource,
  type PauseTarget,
  type PurgeTarget,
  pauseTarget,
  purge,
  purgeTarget,
  setPaused,
} from "./actions.ts";
import { OperatorDeadLetters } from "./dead-letters.ts";
import { doctor } from "./doctor.ts";
import { type Found, findOne, handleOf, type Item, itemOfMessage } from "./items.ts";
import { maskPasswords } from "./json.ts";
import { type Breakdown, breakdown, type Dimension, list } from "./listing.ts";
import {
  appOption,
  type DryRunOptions,
  dryRunOptions,
  type OperatorOptions,
  type Paging,
  paging,
  type Query,
  query,
  scope,
  serverOptions,
} from "./options.ts";
import { type Overview, overview } from "./overview.ts";
import { placeOf, type Scope } from "./places.ts";
import { type PlacedSchedule, type PlacedWorker, schedules, workers } from "./rosters.ts";
import {
  type OperatorSendOptions,
  operatorSendOptions,
  type Receipt,
  type SendTarget,
  send,
  sendTarget,
} from "./sending.ts";
import { type Family, membersOf, Sources } from "./sources.ts";
import { type ItemTree, treeOf } from "./tree.ts";
import { type Explanation, reasonsFor } from "./why.ts";

const listOptions = query.extend(paging.shape);
const dimension = z.union([z.enum(["name", "key"]), z.strictObject({ metadata: storable })]);

/** Sees and repairs the work of every engine, with none of the code that sends or handles it. */
export class Operator implements AsyncDisposable {
  /** The URLs that it was given, with their passwords masked. */
  readonly servers: { readonly redis?: string; readonly postgres?: string };
  readonly deadLetters: OperatorDeadLetters;
  readonly #sources: Sources;
  readonly #serializer: Serializer | undefined;

  constructor(sources: Sources, serializer: Serializer | undefined, servers: Operator["servers"]) {
    this.servers = servers;
    this.deadLetters = new OperatorDeadLetters(sources);
    this.#sources = sources;
    this.#serializer = serializer;
  }

  /** How each queue, schema and consumer group is doing. What cannot be read is told in `problems`. */
  async overview(within?: Scope): Promise<Overview> {
    return overview(this.#sources, parseOptions(scope, within, "overview()"));
  }

  /** Runs, then jobs, then messages. Each call is brief, so a page can be short, or empty, and still have a cursor. */
  async list(options?: Query & Paging): Promise<Page<Item>> {
    return list(this.#sources, parseOptions(listOptions, options, "list()"));
  }

  /** Counts the work that matches by its name, its key, or a field of its metadata such as a tenant. */
  async breakdown(by: Dimension, wanted?: Omit<Query, "id">): Promise<Breakdown> {
    const settings = parseOptions(query.omit({ id: true }), wanted, "breakdown()");
    return breakdown(this.#sources, parseOptions(dimension, by, "breakdown()"), settings);
  }

  /** Those that are alive and have a handler. */
  async workers(within?: Scope): Promise<PlacedWorker[]> {
    return workers(this.#sources, parseOptions(scope, within, "workers()"));
  }

  /** Each with its next tick. */
  async schedules(within?: Scope): Promise<PlacedSchedule[]> {
    return schedules(this.#sources, parseOptions(scope, within, "schedules()"));
  }

  /** A job, a run or a message, with all that came of it. */
  async inspect(id: string, within?: Scope): Promise<ItemTree> {
    return treeOf(this.#sources, (await this.#find(id, within, "inspect()", "read")).item);
  }

  /** Why it is not running. */
  async why(id: string, within?: Scope): Promise<Explanation> {
    const found = await this.#find(id, within, "why()", "read");
    return { item: found.item, reasons: await reasonsFor(found) };
  }

  /** Ends a job, or has a run undone. Gives false if it had ended already. */
  async cancel(id: string, within?: Scope): Promise<boolean> {
    const found = await this.#find(id, within, "cancel()", "change");
    if ("message" in found) throw new UsageError(`"${id}" is a message, which cannot be cancelled`);
    return handleOf(found.home, id).cancel();
  }

  /** Sends a signal to the run with this id. */
  async signal(id: string, name: string, payload?: unknown, within?: Scope): Promise<Receipt> {
    const wanted = { kind: "workflow", ...parseOptions(scope, within, "signal()") } as const;
    const found = await this.#find(id, wanted, "signal()", "change");
    if ("message" in found || found.home.kind === "task") throw new UsageError("Only a run takes signals");
    return { ...placeOf(found.home), ...(await found.home.engine.run(id).signal(name, payload)) };
  }

  /** Emits an event in a schema, which `within` must name if there are several. */
  async emit(event: string, payload?: unknown, within?: Pick<Scope, "source">): Promise<Receipt> {
    const wanted = parseOptions(scope.pick({ source: true }), within, "emit()");
    const home = await oneSource(this.#sources, { ...wanted, kind: "workflow" });
    return { ...placeOf(home), ...(await (home.engine as Workflows).emit(defineEvent(event), payload)) };
  }

  /** Gives false if it was paused already. */
  async pause(target: PauseTarget): Promise<boolean> {
    return setPaused(this.#sources, parseOptions(pauseTarget, target, "pause()"), "pause");
  }

  /** Gives false if it was not paused. */
  async resume(target: PauseTarget): Promise<boolean> {
    return setPaused(this.#sources, parseOptions(pauseTarget, target, "resume()"), "resume");
  }

  /** Deletes jobs or runs, or has a consumer group skip what it has not read. Gives how many. */
  async purge(target: PurgeTarget, options?: DryRunOptions): Promise<number> {
    return purge(
      this.#sources,
      parseOptions(purgeTarget, target, "purge()"),
      parseOptions(dryRunOptions, options, "purge()"),
    );
  }

  /** The `last` messages of a stream (10 by default), then each new one until `signal` is aborted. It consumes nothing. */
  async *tail(stream: string, options?: TailOptions): AsyncIterable<Item> {
    const broker = this.#sources.broker({ kind: "message" }) as Broker;
    for await (const message of broker.tail(stream, options)) yield itemOfMessage(stream, message);
  }

  /** Enqueues, starts or publishes each input, in order. If one cannot be stored, none is sent. */
  async send(target: SendTarget, inputs: readonly unknown[], options?: OperatorSendOptions): Promise<Receipt[]> {
    const where = parseOptions(sendTarget, target, "send()");
    return send(this.#sources, this.#serializer, where, inputs, parseOptions(operatorSendOptions, options, "send()"));
  }

  /** Brings each schema up to date, or makes one if there is none. Gives their names. */
  async migrate(): Promise<string[]> {
    const [family] = this.#sources.families({ kind: "workflow" }) as [Family];
    const found = await membersOf(family, {});
    const schemas = found.length > 0 ? found : [family.open(family.usual)];
    for (const home of schemas) if (home.kind === "workflow") await home.engine.migrate();
    return schemas.map(({ source }) => source);
  }

  /** Examines the servers, and the work on them. It does not throw for one that is down. */
  doctor(): Promise<Check[]> {
    return doctor(this.#sources);
  }

  /** Closes the connections that it opened. An app is left running. */
  close(): Promise<void> {
    return this.#sources.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #find(id: string, within: Scope | undefined, where: string, purpose: "read" | "change"): Promise<Found> {
    checkName("An id", id);
    return findOne(this.#sources, id, parseOptions(scope, within, where), purpose);
  }
}

/** Makes an operator. It connects on first use, and creates and migrates nothing unless it is told to. */
export function createOperator(options: OperatorOptions): Operator {
  if (Object(options).app !== undefined) {
    const { app } = parseOptions(appOption, options, "createOperator()");
    return new Operator(Sources.ofApp(app), undefined, {});
  }
  const settings = parseOptions(serverOptions, options, "createOperator()");
  const urls = (["redis", "postgres"] as const).flatMap((server) => {
    const url = settings[server];
    return typeof url === "string" ? [[server, maskPasswords(url)]] : [];
  });
  return new Operator(
    onBehalfOf("createOperator()", () => Sources.onServers(settings)),
    new Serializer(settings.codec, settings.limits),
    Object.fromEntries(urls),
  );
}
