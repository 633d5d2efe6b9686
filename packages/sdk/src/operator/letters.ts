// A dead letter in the operator's shape, and grouping them by their error.
import type { DeadLetter, DeadLetters } from "@scallion/runtime/types";
import { maskPasswords } from "./json.ts";
import type { ProgressOptions } from "./options.ts";
import type { Place } from "./places.ts";
import { pagesOf, type Walk } from "./walks.ts";

/** It has `bytes` only if it is a message that cannot be decoded. */
export interface Letter extends Omit<DeadLetter, "group">, Place {
  /** Its error without the ids and numbers in it, which is what letters are grouped by. */
  readonly reason: string;
}

/** The dead letters that have one place, name and reason. Those fields are also the filter that picks them. */
export interface LetterGroup extends Place {
  readonly name: string;
  readonly reason: string;
  readonly count: number;
  readonly firstAt: Date;
  readonly lastAt: Date;
  /** The latest. */
  readonly example: Letter;
}

/** Dead letters, grouped by their error. */
export interface LetterGroups {
  /** The largest first. */
  readonly groups: readonly LetterGroup[];
  readonly count: number;
  /** False if it stopped at its limit. */
  readonly complete: boolean;
}

/** The dead letters of one place. */
export interface LetterWalk extends Walk<Letter> {
  readonly place: Place;
  readonly letters: DeadLetters;
}

const LONGEST_REASON = 200;
/** A word with a digit in it is taken for an id, a time or an amount, unless it is a status code. */
const VARYING = /\b((?:status|code|http)\W{1,3}\d{3})\b|[\w.:@-]*\d(?:[\w.:@-]*\w)?/gi;

function reasonOf({ name, message }: Error): string {
  const [line = ""] = maskPasswords(message.slice(0, 5 * LONGEST_REASON)).split("\n", 1);
  return `${name}: ${line.slice(0, LONGEST_REASON).replace(VARYING, (_, code) => code ?? "#")}`;
}

export function letterAt(place: Place, { bytes, ...letter }: DeadLetter): Letter {
  return { ...letter, ...place, reason: reasonOf(letter.error), ...(letter.input === undefined && bytes && { bytes }) };
}

/** Reads until it has `looked` at so many of one walk, or `picked` so many of all. */
export async function groupLetters(
  walks: readonly LetterWalk[],
  most: { looked: number; picked: number },
  onProgress: ProgressOptions["onProgress"],
): Promise<LetterGroups & { ids: Map<LetterWalk, string[]> }> {
  const groups = new Map<string, LetterGroup>();
  const ids = new Map<LetterWalk, string[]>();
  let [count, lookedAtAll, complete] = [0, 0, true];
  for (const walk of walks) {
    const [own, before] = [[] as string[], lookedAtAll];
    ids.set(walk, own);
    for await (const { kept, seen, last } of pagesOf(walk)) {
      const picked = kept.slice(0, most.picked - count);
      for (const letter of picked) {
        const { name, reason, failedAt } = letter;
        const label = `${walk.label}\0${name}\0${reason}`;
        const { count = 0, firstAt = failedAt } = groups.get(label) ?? {};
        groups.set(label, {
          ...walk.place,
          name,
          reason,
          count: count + 1,
          firstAt,
          lastAt: failedAt,
          example: letter,
        });
        own.push(letter.id);
      }
      count += picked.length;
      lookedAtAll += seen;
      onProgress?.(lookedAtAll, undefined);
      if (picked.length === kept.length && (last || lookedAtAll - before < most.looked)) continue;
      complete = false;
      break;
    }
  }
  return { groups: [...groups.values()].sort((a, b) => b.count - a.count), count, complete, ids };
}
