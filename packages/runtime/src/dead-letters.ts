import { type Headers, UsageError } from "@scallion/kernel";
import { z } from "zod";
import { checkName, count, parseOptions } from "./options.ts";
import type { Envelope, Serializer } from "./values/serializer.ts";

/** Work that failed for good. It stays until it is replayed or deleted. */
export interface DeadLetter {
  readonly id: string;
  readonly name: string;
  /** The consumer group that gave up on it, if it is a message. */
  readonly group?: string;
  readonly error: Error;
  /** Undefined if it cannot be decoded. */
  readonly input: unknown;
  readonly headers: Headers;
  readonly metadata: unknown;
  /** The attempt that failed last. */
  readonly attempt: number;
  readonly failedAt: Date;
}

/** Picks the dead letters that match every field that is given, so `{}` picks all. */
export interface DeadLetterFilter {
  id?: string | readonly string[];
  /** The name of the task, workflow or stream. */
  name?: string;
  /** The consumer group, on a broker. */
  group?: string;
}

export interface DeadRecord {
  readonly id: string;
  readonly name: string;
  readonly error: string;
  readonly body: string;
  readonly attempt: number;
  readonly failedAt: number;
  open(serializer: Serializer): Envelope;
}

/** Where one queue, schema or consumer group keeps its dead letters. */
export interface Shelf {
  readonly group?: string;
  /** Oldest first, in pages of bounded size. With `ids`, only those. */
  read(ids?: readonly string[]): AsyncIterable<readonly DeadRecord[]>;
  /** Makes them due again with a fresh budget, and counts those that were there. */
  replay(ids: readonly string[]): Promise<number>;
  delete(ids: readonly string[]): Promise<number>;
}

type Selection = string | readonly string[] | DeadLetterFilter;

// A field that is present must have a value: `{ name: undefined }` is far more often a slip than a wish for all.
const filter = z.strictObject({
  id: z.union([z.string(), z.array(z.string())]).exactOptional(),
  name: z.string().exactOptional(),
  group: z.string().exactOptional(),
});
const listOptions = filter.extend({ limit: count.optional() });
const IDS_IN_A_CALL = 500;

export class DeadLetters {
  readonly #shelves: (name: string | undefined) => Promise<readonly Shelf[]>;
  readonly #serializer: Serializer;

  constructor(shelves: (name: string | undefined) => Promise<readonly Shelf[]>, serializer: Serializer) {
    this.#shelves = shelves;
    this.#serializer = serializer;
  }

  /** Oldest first; on a broker, group by group. */
  async list(options?: DeadLetterFilter & { limit?: number }): Promise<DeadLetter[]> {
    const { limit, ...wanted } = parseOptions(listOptions, options, "deadLetters.list()");
    const letters: DeadLetter[] = [];
    for await (const { shelf, record } of this.#find(wanted)) {
      if (letters.push(this.#open(shelf, record)) === limit) break;
    }
    return letters;
  }

  /** Runs them again with the same id and headers, and gives how many. */
  replay(selection: Selection): Promise<number> {
    return this.#apply("replay", selection);
  }

  /** Removes them for good, and gives how many. */
  delete(selection: Selection): Promise<number> {
    return this.#apply("delete", selection);
  }

  async #apply(action: "replay" | "delete", selection: Selection): Promise<number> {
    const where = `deadLetters.${action}()`;
    if (selection === undefined) throw new UsageError(`${where} takes an id, a list of ids or a filter; {} picks all`);
    const byId = typeof selection === "string" || Array.isArray(selection);
    const wanted = parseOptions(filter, byId ? { id: selection } : selection, where);

    // Everything is found first, or a letter that dies again at once could be replayed without end.
    const found = new Map<Shelf, string[]>();
    const names = new Map<string, string>();
    for await (const { shelf, record } of this.#find(wanted)) {
      if (wanted.id !== undefined && (names.get(record.id) ?? record.name) !== record.name) {
        throw new UsageError(`More than one stream has a dead letter "${record.id}". Pass { id, name } to ${where}`);
      }
      names.set(record.id, record.name);
      if (!found.has(shelf)) found.set(shelf, []);
      found.get(shelf)?.push(record.id);
    }

    let total = 0;
    for (const [shelf, ids] of found) for (const chunk of chunks(ids)) total += await shelf[action](chunk);
    return total;
  }

  async *#find({ id, name, group }: DeadLetterFilter): AsyncIterable<{ shelf: Shelf; record: DeadRecord }> {
    const ids = id === undefined ? undefined : [...new Set([id].flat())];
    for (const each of ids ?? []) checkName("An id", each);
    for (const shelf of await this.#shelves(name)) {
      if (group !== undefined && shelf.group !== group) continue;
      for (const chunk of ids ? chunks(ids) : [undefined]) {
        for await (const page of shelf.read(chunk)) {
          for (const record of page) if (name === undefined || record.name === name) yield { shelf, record };
        }
      }
    }
  }

  #open({ group }: Shelf, record: DeadRecord): DeadLetter {
    const { id, name, attempt } = record;
    // Being unreadable may be the very reason that it is here.
    const { headers = {}, metadata } = orNothing(() => record.open(this.#serializer)) ?? {};
    const input = orNothing(() => this.#serializer.decode(record.body, "the input"));
    const error = this.#serializer.decodeError(record.error);
    return {
      id,
      name,
      ...(group && { group }),
      error,
      input,
      headers,
      metadata,
      attempt,
      failedAt: new Date(record.failedAt),
    };
  }
}

function* chunks(ids: readonly string[]): Iterable<readonly string[]> {
  for (let start = 0; start < ids.length; start += IDS_IN_A_CALL) yield ids.slice(start, start + IDS_IN_A_CALL);
}

function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
