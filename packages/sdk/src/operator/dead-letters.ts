import { UsageError } from "@scallion/kernel";
import { count, type DeadLetters, hasFields, type Page, parseOptions, storable } from "@scallion/runtime";
import { z } from "zod";
import { applyEdit } from "./json.ts";
import { groupLetters, type Letter, type LetterGroups, type LetterWalk, letterAt } from "./letters.ts";
import {
  type DryRunOptions,
  dryRunOptions,
  type Filter,
  filter,
  type Paging,
  type ProgressOptions,
  paging,
  progressOptions,
} from "./options.ts";
import { labelOf, type Place, placeOf } from "./places.ts";
import type { Sources } from "./sources.ts";
import { pageThrough } from "./walks.ts";

/** Picks the dead letters that match every field that is given, so `{}` picks all. */
export interface LetterFilter extends Filter {
  id?: string | readonly string[];
  /** Text that the error or its reason holds, in any case. */
  error?: string;
  /** Exactly that of a `LetterGroup`. */
  reason?: string;
  /** Failed at or after this. A string is in ISO 8601. */
  since?: Date | string;
  /** Failed before this. */
  until?: Date | string;
}

/** Dead letters that were picked once, so that what is confirmed is exactly what is changed. */
export interface LetterSelection extends LetterGroups {
  /** `input` replaces that of a single one. Whatever of `toJson(letter.input)` it leaves as it was keeps its value. */
  replay(options?: ProgressOptions & { input?: unknown }): Promise<number>;
  delete(options?: ProgressOptions): Promise<number>;
}

const time = z
  .union(
    [z.date(), z.iso.datetime({ offset: true }).transform((text) => new Date(text))],
    'expected a time with its zone, such as "2027-01-31T09:00:00Z"',
  )
  .exactOptional();
const letterFilter = filter.extend({
  id: z.union([storable, z.array(storable)]).exactOptional(),
  error: z.string().min(1).exactOptional(),
  reason: z.string().exactOptional(),
  since: time,
  until: time,
});
type Wanted = z.output<typeof letterFilter>;
const listOptions = letterFilter.extend(paging.shape);
const selectOptions = progressOptions.extend({ limit: count.optional() });
const edit = { input: z.unknown().optional() };

const GROUPED_BY_DEFAULT = 10_000;
const IDS_IN_A_CALL = 500;

function matches(letter: Letter, { name, key, metadata, error, reason, since, until }: Wanted): boolean {
  const text = () => `${letter.error.name}: ${letter.error.message}\n${letter.reason}`.toLowerCase();
  return (
    (name ?? letter.name) === letter.name &&
    (key ?? letter.key) === letter.key &&
    (reason ?? letter.reason) === letter.reason &&
    !(since && letter.failedAt < since) &&
    !(until && letter.failedAt >= until) &&
    (error === undefined || text().includes(error.toLowerCase())) &&
    hasFields(letter.metadata, metadata)
  );
}

/** The dead letters of every engine. */
export class OperatorDeadLetters {
  readonly #sources: Sources;

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  /** Place by place, oldest first. A page can be short, or empty, and still have a cursor. */
  async list(options?: LetterFilter & Paging): Promise<Page<Letter>> {
    const { limit, cursor, ...wanted } = parseOptions(listOptions, options, "deadLetters.list()");
    return pageThrough(await this.#walks(wanted), { limit, cursor });
  }

  /** Groups them by their error. It looks at the oldest `limit` in each place: 10,000 by default. */
  async groups(wanted?: LetterFilter, options?: ProgressOptions & { limit?: number }): Promise<LetterGroups> {
    const { limit = GROUPED_BY_DEFAULT, onProgress } = parseOptions(selectOptions, options, "deadLetters.groups()");
    const walks = await this.#walks(parseOptions(letterFilter, wanted, "deadLetters.groups()"));
    const { groups, count, complete } = await groupLetters(walks, { looked: limit, picked: Infinity }, onProgress);
    return { groups, count, complete };
  }

  /** Finds all that match, or the first `limit`. `{}` picks all. */
  async select(wanted: LetterFilter, options?: ProgressOptions & { limit?: number }): Promise<LetterSelection> {
    const { limit = Infinity, onProgress } = parseOptions(selectOptions, options, "deadLetters.select()");
    const settings = parseOptions(letterFilter, wanted ?? null, "deadLetters.select()");
    const { ids, ...found } = await groupLetters(
      await this.#walks(settings),
      { looked: Infinity, picked: limit },
      onProgress,
    );

    const apply = async (
      act: (letters: DeadLetters, ids: object) => Promise<number>,
      tell: ProgressOptions["onProgress"],
    ) => {
      let changed = 0;
      for (const [{ letters, place }, all] of ids) {
        for (let start = 0; start < all.length; start += IDS_IN_A_CALL) {
          changed += await act(letters, { ...addressOf(place), id: all.slice(start, start + IDS_IN_A_CALL) });
          tell?.(changed, found.count);
        }
      }
      return changed;
    };
    return {
      ...found,
      async replay(given) {
        const { onProgress, ...change } = parseOptions(progressOptions.extend(edit), given, "replay()");
        if ("input" in change) {
          if (found.count > 1) throw new UsageError(`An edited input is for one dead letter, and ${found.count} match`);
          const { input, bytes } = found.groups[0]?.example ?? {};
          if (bytes && !bytes.data)
            throw new UsageError("This message has a layout of its own, and only its codec can edit it");
          change.input = applyEdit(change.input, input);
        }
        return apply((letters, picked) => letters.replay(picked, change), onProgress);
      },
      delete: async (given) =>
        apply((letters, picked) => letters.delete(picked), parseOptions(progressOptions, given, "delete()").onProgress),
    };
  }

  /** Runs them again, and gives how many. */
  async replay(wanted: LetterFilter, options?: DryRunOptions & { input?: unknown }): Promise<number> {
    const { dryRun, ...rest } = parseOptions(dryRunOptions.extend(edit), options, "deadLetters.replay()");
    const selection = await this.select(wanted);
    return dryRun ? selection.count : selection.replay(rest as ProgressOptions);
  }

  /** Removes them for good, and gives how many. */
  async delete(wanted: LetterFilter, options?: DryRunOptions): Promise<number> {
    const { dryRun, ...rest } = parseOptions(dryRunOptions, options, "deadLetters.delete()");
    const selection = await this.select(wanted);
    return dryRun ? selection.count : selection.delete(rest as ProgressOptions);
  }

  async #walks(wanted: Wanted): Promise<LetterWalk[]> {
    const sources = this.#sources;
    const [work, groups] = await Promise.all([sources.work(wanted), sources.groups(wanted)]);
    const { kind, source, group, id, ...rest } = wanted;
    const walkOf = (place: Place, letters: DeadLetters): LetterWalk => ({
      place,
      letters,
      label: labelOf(place),
      keep: Object.keys(rest).length === 0 || id !== undefined ? undefined : (letter) => matches(letter, wanted),
      async page(cursor, limit) {
        const page = await letters.page({ ...addressOf(place), ...(id !== undefined && { id }), cursor, limit });
        const items = page.items.map((letter) => letterAt(place, letter));
        // Those that are picked by id all come at once, so there is no page to cut short.
        return { ...page, items: id === undefined ? items : items.filter((letter) => matches(letter, wanted)) };
      },
    });
    return [
      ...work.map((home) => walkOf(placeOf(home), home.engine.deadLetters)),
      ...groups
        .filter((place) => place.group !== undefined && (wanted.name ?? place.source) === place.source)
        .map((place) => walkOf(place, sources.broker(wanted)?.deadLetters as DeadLetters)),
    ];
  }
}

/** A broker has one `deadLetters` for all its groups. */
const addressOf = ({ source, group }: Place) => (group === undefined ? {} : { name: source, group });
