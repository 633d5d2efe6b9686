import { listOf, orNothing } from "@scallion/runtime";
import { z } from "zod";

/** A stretch of every day. If `to` is before `from`, it runs through midnight. */
export interface Window {
  /** Such as "22:00" or "22:00:30". */
  from: string;
  /** The first moment that is outside it. */
  to: string;
  /** An IANA name. Default "UTC". */
  timezone?: string;
}

const timeOfDay = z
  .string()
  .regex(/^([01]\d|2[0-3])(:[0-5]\d){1,2}$/, 'expected a time such as "22:00"')
  .transform((time) => `${time}:00`.slice(0, 8));

const clockIn = (timeZone: string) =>
  new Intl.DateTimeFormat("en-GB", { timeZone, timeStyle: "medium", hourCycle: "h23" });

/** Each gives whether a moment is inside it. */
export const windows = listOf(
  z
    .strictObject({
      from: timeOfDay,
      to: timeOfDay,
      timezone: z
        .string()
        .refine((zone) => orNothing(() => clockIn(zone)), "expected an IANA time zone")
        .default("UTC"),
    })
    .refine(({ from, to }) => from !== to, "expected from and to to differ")
    .transform(({ from, to, timezone }) => {
      const clock = clockIn(timezone);
      return (moment: number): boolean => {
        const time = clock.format(moment);
        return from < to ? from <= time && time < to : from <= time || time < to;
      };
    }),
);
