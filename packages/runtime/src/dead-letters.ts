import { type Headers, UsageError } from "@scallion/kernel";
import { z } from "zod";
import { callback, checkName, count, parseOptions } from "./options.ts";
import type { Page } from "./paging.ts";
import type { Sender } from "./sender.ts";
import { orNothing } from "./values/or-nothing.ts";
import type { Envelope, Serializer } from "./values/serializer.ts";

/** Work that failed for good. It stays until it is replayed or deleted. */
export interface DeadLetter {
  readonly id: string;
  readonly name: string;
  /** The consumer group that gave up on it, if it is a message. */
  readonly group?: string;
  readonly key?: string;
  readonly error: Error;
  /** Undefined if it cannot be decoded. */
  readonly input: unknown;
  /** The fields of its stream entry exactly as they were, if it is a message. */
  readonly bytes?: Record<string, Buffer>;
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
  key?: string;
  /** Any other test, such as of the error or the time. */
  where?: (letter: DeadLetter) => boolean;
}

export interface DeadRecord {
  readonly id: string;
  readonly name: string;
  readonly key?: string | undefined;
  readonly error: string;
  readonly bytes?: Record<string, Buffer>;
  readonly attempt: number;
  readonly failedAt: number;
  /** Its place on its shelf. It grows with each letter that is put there. */
  readonly cursor: number;
  input(serializer: Serializer): unknown;
  open(serializer: Serializer): Envelope;
}

/** Where one queue, schema or consumer group keeps its dead letters. */
export interface Shelf {
  readonly stream?: string;
  readonly group?: string;
  /** Oldest first, in pages of bounded size. With `ids`, only those; with `after`, only those past that cursor. */
  read(ids?: readonly string[], after?: number): AsyncIterable<readonly DeadRecord[]>;
  /** Makes them due again with a fresh budget, and counts those that were there. `body` replaces the input. */
  replay(ids: readonly string[], body?: string): Promise<number>;
  delete(ids: readonly string[]): Promise<number>;
}

type Shelved = { shelf: Shelf; record: DeadRecord };
type Selection = string | readonly string[] | DeadLetterFilter;

// A field that is present must have a value: `{ name: undefined }` is far more often a slip than a wish for all.
const filter = z.strictObject({
  id: z.union([z.string(), z.array(z.string())]).exactOptional(),
  name: z.string().exactOptional(),
  group: z.string().exactOptional(),
  key: z.string().exactOptional(),
  where: callback<(letter: DeadLetter) => boolean>().exactOptional(),
});
const listOptions = filter.extend({ limit: count.optional() });
const pageOptions = filter.extend({
  limit: count.max(1000).default(100),
  // The place of the last letter that was looked at, and its shelf.
  cursor: z
    .string()
    .regex(/^\d{1,16} /, "expected one that this call gave")
    .optional(),
});
const replayOptions = z.strictObject({ input: z.unknown().optional() });
const IDS_IN_A_CALL = 500;

const labelOf = ({ stream = "", group = "" }: Shelf) => `${stream}\0${group}`;

/** An engine's work that failed for good: to look through, replay or delete. */
export class DeadLetters {
  readonly #shelves: (name: string | undefined) => Promise<readonly Shelf[]>;
  readonly #serializer: Serializer;
  readonly #sender: Sender;

  constructor(
    shelves: (name: string | undefined) => Promise<readonly Shelf[]>,
    serializer: Serializer,
    sender: Sender,
  ) {
    this.#sender = sender;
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

  /** In the same order. It looks at no more than `limit`, so with a filter a page can be empty and have a cursor. */
  async page(options?: DeadLetterFilter & { limit?: number; cursor?: string | undefined }): Promise<Page<DeadLetter>> {
    const { limit, cursor, ...wanted } = parseOptions(pageOptions, options, "deadLetters.page()");
    const items: DeadLetter[] = [];
    // What is picked by id is read in no one order, and is bounded by the ids.
    let left = wanted.id === undefined ? limit : Infinity;
    for await (const { shelf, record } of this.#read(wanted, cursor)) {
      if (this.#matches(shelf, record, wanted)) items.push(this.#open(shelf, record));
      if (--left === 0) return { items, cursor: `${record.cursor} ${labelOf(shelf)}` };
    }
    return { items, cursor: undefined };
  }

  /** Runs them again with the same id and headers, and gives how many. `input` replaces that of a single one. */
  async replay(selection: Selection, options?: { input?: unknown }): Promise<number> {
    const edit = parseOptions(replayOptions, options, "deadLetters.replay()");
    const { found, names } = await this.#select(selection, "deadLetters.replay()");
    const [name] = names.values();
    if (!("input" in edit) || name === undefined) return apply(found, (shelf, ids) => shelf.replay(ids));
    if (names.size > 1) throw new UsageError(`An edited input is for one dead letter, and ${names.size} were picked`);
    const body = await this.#sender.encode(name, edit.input);
    return apply(found, (shelf, ids) => shelf.replay(ids, body));
  }

  /** Removes them for good, and gives how many. */
  async delete(selection: Selection): Promise<number> {
    const { found } = await this.#select(selection, "deadLetters.delete()");
    return apply(found, (shelf, ids) => shelf.delete(ids));
  }

  /** Everything is found first, or a letter that dies again at once could be replayed without end. */
  async #select(
    selection: Selection,
    where: string,
  ): Promise<{ found: Map<Shelf, string[]>; names: Map<string, string> }> {
    if (selection === undefined) throw new UsageError(`${where} takes an id, a list of ids or a filter; {} picks all`);
    const byId = typeof selection === "string" || Array.isArray(selection);
    const wanted = parseOptions(filter, byId ? { id: selection } : selection, where);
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
    return { found, names };
  }

  async *#find(wanted: DeadLetterFilter): AsyncIterable<Shelved> {
    for await (const each of this.#read(wanted)) if (this.#matches(each.shelf, each.record, wanted)) yield each;
  }

  async *#read({ id, name, group }: DeadLetterFilter, cursor = "0 "): AsyncIterable<Shelved> {
    const ids = id === undefined ? undefined : [...new Set([id].flat())];
    for (const each of ids ?? []) checkName("An id", each);
    const [after, first] = [Number.parseInt(cursor, 10), cursor.slice(cursor.indexOf(" ") + 1)];
    const shelves = (await this.#shelves(name)).toSorted((a, b) => (labelOf(a) < labelOf(b) ? -1 : 1));
    for (const shelf of shelves) {
      if (labelOf(shelf) < first || (group !== undefined && shelf.group !== group)) continue;
      for (const chunk of ids ? chunks(ids) : [undefined]) {
        for await (const page of shelf.read(chunk, labelOf(shelf) === first ? after : 0)) {
          for (const record of page) yield { shelf, record };
        }
      }
    }
  }

  #matches(shelf: Shelf, record: DeadRecord, { name, key, where }: DeadLetterFilter): boolean {
    if ((name ?? record.name) !== record.name || (key ?? record.key) !== record.key) return false;
    return !where || where(this.#open(shelf, record));
  }

  #open({ group }: Shelf, record: DeadRecord): DeadLetter {
    const { id, name, key, attempt, bytes } = record;
    // Being unreadable may be the very reason that it is here.
    const { headers = {}, metadata } = orNothing(() => record.open(this.#serializer)) ?? {};
    const input = orNothing(() => record.input(this.#serializer));
    const error = this.#serializer.decodeError(record.error);
    return {
      id,
      name,
      ...(group && { group }),
      ...(key && { key }),
      ...(bytes && { bytes }),
      error,
      input,
      headers,
      metadata,
      attempt,
      failedAt: new Date(record.failedAt),
    };
  }
}

async function apply(
  found: Map<Shelf, string[]>,
  action: (shelf: Shelf, ids: readonly string[]) => Promise<number>,
): Promise<number> {
  let total = 0;
  for (const [shelf, ids] of found) for (const chunk of chunks(ids)) total += await action(shelf, chunk);
  return total;
}

function* chunks(ids: readonly string[]): Iterable<readonly string[]> {
  for (let start = 0; start < ids.length; start += IDS_IN_A_CALL) yield ids.slice(start, start + IDS_IN_A_CALL);
}
