// A message's id is that of its stream entry, `time-sequence`, and then `/partition` if the stream has several.
import { moment } from "@scallion/runtime";
import { z } from "zod";

/** A place in a stream. An id or a time takes in what is exactly there, and applies to every partition. */
export type Position = "oldest" | "newest" | Date | (string & {});

const LARGEST = 2n ** 64n - 1n;

export const messageId = (entry: string, partition: number | undefined): string =>
  partition === undefined ? entry : `${entry}/${partition}`;

export function splitId(id: string): { entry: string; partition: number | undefined } {
  const [entry = "", partition] = id.split("/");
  return { entry, partition: partition === undefined ? undefined : Number(partition) };
}

const partsOf = (entry: string) => entry.split("-").map(BigInt) as [time: bigint, sequence: bigint];

export function compareEntries(first: string, second: string): number {
  const [a, b] = [partsOf(first), partsOf(second)];
  return Number(a[0] - b[0] || a[1] - b[1]);
}

export const entryId = z.string().regex(/^\d{1,19}-\d{1,19}$/);

export const position = z.union(
  [
    z.enum(["oldest", "newest"]),
    moment,
    z
      .string()
      .regex(/^\d{1,19}-\d{1,19}(\/\d+)?$/)
      .transform((id) => splitId(id).entry),
  ],
  'expected "oldest", "newest", a Date or the id of a message',
);

/** The entry id that a cursor must be at for `from` to come next, or "$" for the last. */
export function cursorBefore(from: z.output<typeof position>): string {
  if (from === "oldest" || from === "newest") return from === "oldest" ? "0-0" : "$";
  const [time, sequence] = typeof from === "string" ? partsOf(from) : [BigInt(from.getTime()), 0n];
  if (sequence > 0n) return `${time}-${sequence - 1n}`;
  return time > 0n ? `${time - 1n}-${LARGEST}` : "0-0";
}
