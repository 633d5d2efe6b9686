import type { Command } from "@commander-js/extra-typings";
import { NotFoundError, UsageError } from "@scallion/sdk";
import type { Json, LetterFilter, LetterGroup, LetterSelection, Operator } from "@scallion/sdk/operator";
import { filterOf, given, integer, timeOrAge, withFilter } from "../arguments.ts";
import { parseJson } from "../inputs.ts";
import { operate } from "../operate.ts";
import { collect, offerMore } from "../pages.ts";
import { program } from "../program.ts";
import { confirm, withProgress } from "../terminal/dialogue.ts";
import { format, line, note, show, table } from "../terminal/output.ts";
import { style } from "../terminal/text.ts";
import { clip, counted, errorText, placeName, relative } from "../views/words.ts";

type Flags = Parameters<typeof filterOf>[0] & Pick<LetterFilter, "error" | "since" | "until">;
type Picking = Flags & { all?: true; limit?: number };

/** What `dlq list` looks at in each place, unless it is told to look at all. */
const GROUPED = 50_000;

const withLetterFilter = (command: Command) =>
  withFilter(command)
    .option("--error <text>", "only those whose error, or the error of whose group, holds this text")
    .option("--since <time>", "only those that failed after a time in ISO 8601, or an age such as 2h", timeOrAge)
    .option("--until <time>", "only those that failed before one", timeOrAge);

const withPicking = (command: Command) =>
  withLetterFilter(command)
    .argument("[ids...]")
    .option("--all", "all of them, where there is no id and no filter")
    .option("-n, --limit <count>", "only the first so many", integer(1))
    .option("--dry-run", "show what would be done, and do nothing")
    .option("-y, --yes", "do not ask first");

const letterFilterOf = ({ error, since, until, ...flags }: Flags): LetterFilter => ({
  ...filterOf(flags),
  ...given({ error, since, until }),
});

const groupTable = (groups: readonly Json<LetterGroup>[]) =>
  table(
    ["COUNT", "IN", "NAME", "ERROR", "LAST", "EXAMPLE"],
    groups.map(({ count, name, reason, lastAt, example, ...place }) => [
      ...[count, placeName(place), name],
      ...[style("red", clip(reason, 100)), relative(lastAt), example.id],
    ]),
  );

async function pick(operator: Operator, ids: readonly string[], flags: Picking): Promise<LetterSelection> {
  const filter = { ...letterFilterOf(flags), ...(ids.length > 0 && { id: ids }) };
  if (Object.keys(filter).length === 0 && !flags.all)
    throw new UsageError("Pass ids, a filter such as --error, or --all");
  const selection = await withProgress("Looked at", (onProgress) =>
    operator.deadLetters.select(filter, { onProgress, ...given({ limit: flags.limit }) }),
  );
  if (ids.length === 0) {
    const meantSchema = program.getOptionValueSource("schema") === "cli" && filter.kind === undefined;
    if (meantSchema && selection.groups.some(({ kind }) => kind !== "workflow"))
      throw new UsageError("--schema does not leave out the queues and the streams. Pass --kind as well");
    return selection;
  }

  const { items } = await collect((paging) => operator.deadLetters.list({ ...filter, ...paging }), { limit: Infinity });
  for (const id of ids) {
    const places = new Set(
      items.filter((letter) => letter.id === id).map(({ kind, source }) => placeName({ kind, source })),
    );
    if (places.size === 0) throw new NotFoundError(`No dead letter has the id "${id}". Nothing was changed`);
    if (places.size > 1)
      throw new UsageError(`The id "${id}" is in the ${[...places].join(" and the ")}. Say which is meant`);
  }
  return selection;
}

function tell(verb: "replay" | "delete", { groups }: LetterSelection, count: number, dryRun = false): Promise<void> {
  const done = dryRun ? `Would ${verb}` : verb === "replay" ? "Replayed" : "Deleted";
  return show({ dryRun, count, groups }, (shown) => [
    groupTable(shown.groups),
    line(done, " ", counted(count, "dead letter"), "."),
  ]);
}

async function ask(action: string, { groups, count }: LetterSelection, yes: boolean | undefined): Promise<void> {
  if (count === 0) return;
  if (!yes && process.stdin.isTTY && !program.opts().json)
    process.stderr.write(`${format(groups, (shown) => [groupTable(shown)])}\n`);
  await confirm([action, " ", counted(count, "dead letter"), " for good"], yes);
}

export function addDeadLetters(): void {
  const dlq = program.command("dlq").description("list, replay or delete the dead letters of every engine");

  withLetterFilter(dlq.command("list").description("the dead letters, grouped by their error"))
    .option("--all", `count them all, where a place has more than ${GROUPED.toLocaleString("en-US")}`)
    .option("--each", "one row for each dead letter, oldest first")
    .option("-n, --limit <count>", "how many rows to show", integer(1), 50)
    .option("--cursor <cursor>", "with --each, go on from where the same list ended")
    .action((flags) =>
      operate(async (operator) => {
        const filter = letterFilterOf(flags);
        const none = line("There is no such dead letter.");
        if (flags.each) {
          const page = await collect((paging) => operator.deadLetters.list({ ...filter, ...paging }), flags);
          await show(page, ({ items }) => [
            table(
              ["ID", "IN", "NAME", "ATTEMPTS", "FAILED", "ERROR"],
              items.map((each) => [
                each.id,
                placeName(each),
                each.name,
                each.attempt,
                relative(each.failedAt),
                errorText(each.error, 100),
              ]),
            ) || none,
          ]);
          return offerMore(page);
        }
        const limit = flags.all ? Number.MAX_SAFE_INTEGER : GROUPED;
        const found = await withProgress("Looked at", (onProgress) =>
          operator.deadLetters.groups(filter, { limit, onProgress }),
        );
        await show({ ...found, groups: found.groups.slice(0, flags.limit) }, ({ groups }) => [
          groupTable(groups) || none,
        ]);
        if (found.groups.length > flags.limit)
          note("These are the largest of ", found.groups.length, " groups. Pass --limit for more.");
        if (!found.complete)
          note("Only the oldest ", GROUPED, " of each place were looked at. Pass --all for the rest.");
      }),
    );

  withPicking(dlq.command("replay").description("run dead letters again, with the same id and fresh attempts"))
    .option("--input <json>", "replace the input of a single one; it asks first")
    .action((ids, flags) =>
      operate(async (operator) => {
        const edit = flags.input !== undefined && { input: parseJson(flags.input, "--input") };
        const selection = await pick(operator, ids, flags);
        if (edit && selection.count > 1)
          throw new UsageError(`--input is for one dead letter, and ${selection.count} match`);
        if (flags.dryRun) return tell("replay", selection, selection.count, true);
        if (edit) await ask("replace the input of", selection, flags.yes);
        await tell(
          "replay",
          selection,
          await withProgress("Replayed", (onProgress) => selection.replay({ ...edit, onProgress })),
        );
      }),
    );

  withPicking(dlq.command("delete").description("remove dead letters for good; it asks first")).action((ids, flags) =>
    operate(async (operator) => {
      const selection = await pick(operator, ids, flags);
      if (flags.dryRun) return tell("delete", selection, selection.count, true);
      await ask("delete", selection, flags.yes);
      await tell("delete", selection, await withProgress("Deleted", (onProgress) => selection.delete({ onProgress })));
    }),
  );
}
