// Turns the text of arguments into values, and holds the options that several commands share.
import { type Command, InvalidArgumentError, Option, type OptionValues } from "@commander-js/extra-typings";
import { duration as durations, positiveTimer, STATUSES, timerDuration } from "@scallion/runtime";
import { type Status, UsageError } from "@scallion/sdk";
import type { Filter, Scope } from "@scallion/sdk/operator";

export const integer =
  (least: number, most = Number.MAX_SAFE_INTEGER) =>
  (text: string): number => {
    const value = /^-?\d+$/.test(text) ? Number(text) : Number.NaN;
    if (value >= least && value <= most) return value;
    const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Expected a whole number ${range}.`);
  };

/** A bare number is refused: one person means seconds by it, and another milliseconds. */
const durationIn =
  (range: typeof durations) =>
  (text: string): number => {
    if (!durations.safeParse(text).success)
      throw new InvalidArgumentError("Expected a duration such as 250ms, 5s, 1h or 30d.");
    const { data, error } = range.safeParse(text);
    if (error) throw new InvalidArgumentError(`It is out of range: ${error.issues[0]?.message}.`);
    return data;
  };

export const duration = durationIn(durations);
/** What this process times itself. */
export const timeout = durationIn(timerDuration);
export const interval = durationIn(positiveTimer);

/** A time in ISO 8601 is left for the operator to check. */
export function timeOrAge(text: string): Date | string {
  return /^\d{4}-/.test(text) ? text : new Date(Date.now() - duration(text));
}

export function pairs(text: string, before: Record<string, string> = {}): Record<string, string> {
  const [, field, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (field === undefined || value === undefined) throw new InvalidArgumentError("Expected name=value.");
  return { ...before, [field]: value };
}

export function statuses(text: string, before: Status[] = []): Status[] {
  const given = text.split(",") as Status[];
  if (given.every((status) => STATUSES.includes(status))) return [...before, ...given];
  throw new InvalidArgumentError(`Expected one or more of ${STATUSES.join(", ")}.`);
}

/** The operator refuses a field that is there and has no value. */
export function given<Fields extends object>(fields: Fields): { [Key in keyof Fields]?: NonNullable<Fields[Key]> } {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as never;
}

export const withScope = <Args extends unknown[], Options extends OptionValues, Globals extends OptionValues>(
  command: Command<Args, Options, Globals>,
) =>
  command
    .addOption(new Option("--kind <kind>", "only this engine").choices(["task", "workflow", "message"] as const))
    .option("--queue <name>", "only this task queue")
    .option("--stream <name>", "only this stream")
    .option("--group <name>", "only this consumer group");

export const withFilter = <Args extends unknown[], Options extends OptionValues, Globals extends OptionValues>(
  command: Command<Args, Options, Globals>,
) =>
  withScope(command)
    .option("--name <name>", "only this task, workflow or stream")
    .option("--key <key>", "only this key")
    .option("--metadata <name=value>", "only with this in the metadata (repeatable)", pairs);

type ScopeFlags = Pick<Scope, "kind" | "group"> & { queue?: string; stream?: string };

export function scopeOf({ kind, queue, stream, group }: ScopeFlags): Scope {
  const kinds = new Set([kind, queue !== undefined && "task", (stream ?? group) !== undefined && "message"] as const);
  const [meant, other] = [...kinds].filter((each) => typeof each === "string");
  if (other) throw new UsageError("--kind, --queue and --stream or --group must mean the same engine");
  return given({ kind: meant, source: queue ?? stream, group });
}

export function filterOf(flags: ScopeFlags & Pick<Filter, "name" | "key" | "metadata">): Filter {
  const { name, key, metadata } = flags;
  return { ...scopeOf(flags), ...given({ name, key, metadata }) };
}
