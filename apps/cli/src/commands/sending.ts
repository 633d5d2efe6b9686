import { Option } from "@commander-js/extra-typings";
import { UsageError } from "@scallion/sdk";
import type { Operator, Receipt } from "@scallion/sdk/operator";
import { duration, given, integer, pairs } from "../arguments.ts";
import { type FileFlags, type Inputs, parseJson, readInputs } from "../inputs.ts";
import { operate } from "../operate.ts";
import { program } from "../program.ts";
import { withProgress } from "../terminal/dialogue.ts";
import { line, note, show } from "../terminal/output.ts";
import { style } from "../terminal/text.ts";
import { counted, NOUNS, placeName } from "../views/words.ts";

const VERBS = [
  { verb: "enqueue", kind: "task", noun: "task", done: "Enqueued" },
  { verb: "start", kind: "workflow", noun: "workflow", done: "Started" },
  { verb: "publish", kind: "message", noun: "stream", done: "Published" },
] as const;

function inputsOf(
  json: string | undefined,
  { file, ...flags }: FileFlags & { file?: string },
): Promise<Inputs> | Inputs {
  if (json !== undefined && file !== undefined) throw new UsageError("Pass JSON or --file, not both");
  if (file !== undefined || json === "-") return readInputs(file ?? "-", flags);
  if (flags.each) throw new UsageError("--each is for a file, or for standard input");
  if (json !== undefined) return { values: [parseJson(json, "The input")], label: () => "the input" };
  if (process.stdin.isTTY)
    throw new UsageError("Pass the input as JSON, with --file or on standard input, or pass --no-input");
  return readInputs("-", flags);
}

async function warnIfUnhandled(operator: Operator, name: string, { kind, source }: Receipt): Promise<void> {
  // The send has succeeded, whatever becomes of this.
  const workers = await operator.workers({ kind, source }).catch(() => undefined);
  if (workers?.every(({ names }) => !names.includes(name)))
    note(style("yellow", "No live worker handles ", name, " in the ", placeName({ kind, source }), " yet."));
}

export function addSending(): void {
  for (const { verb, kind, noun, done } of VERBS) {
    const command = program
      .command(verb)
      .description(`${verb} a ${NOUNS[kind]} for each input: an argument, a JSON or JSON Lines file, or standard input`)
      .argument(`<${noun}>`)
      .argument("[json]", "one input (default: standard input)")
      .option("-f, --file <path>", "a JSON file, or one with an input on each line")
      .addOption(new Option("--each", "send each item of a file's array").conflicts("whole"))
      .option("--whole", "send a file's array as one input")
      .option("--encoding <name>", "of a file that is not UTF-8 and has no byte order mark")
      .addOption(new Option("--no-input", "send one, with no input").conflicts("file"))
      .option("--id <id>", "for a single input: nothing is sent if the id is taken")
      .option("--key <key>", "its key, for limits and order")
      .option("--delay <duration>", "how long it waits first", duration)
      .option("--header <name=value>", "a header (repeatable)", pairs)
      .option("--metadata <json>", "its metadata");
    if (kind !== "message") command.option("--priority <number>", "higher goes first", integer(-1000, 1000));
    if (kind === "task") command.option("--queue <name>", "needed only if there are several");

    command.action((name, json, flags) =>
      operate(async (operator) => {
        const {
          id,
          key,
          delay,
          header: headers,
          priority,
          queue,
        } = flags as typeof flags & { priority?: number; queue?: string };
        if (!flags.input && json !== undefined) throw new UsageError("Pass JSON or --no-input, not both");
        const { values, label } = flags.input
          ? await inputsOf(json as string | undefined, flags)
          : { values: [undefined], label: () => "the input" };
        const metadata = flags.metadata === undefined ? undefined : parseJson(flags.metadata, "--metadata");
        const target = { kind, name: name as string, ...given({ source: queue }) };
        const settings = { label, ...given({ id, key, delay, priority, headers, metadata }) };
        const sent = await withProgress(done, (onProgress) =>
          operator.send(target, values, { ...settings, onProgress }),
        );

        const [first] = sent;
        await show(sent, () => [
          first?.duplicate
            ? line("Nothing was sent: the id is taken by ", first.id, ".")
            : line(
                done,
                " ",
                counted(sent.length, NOUNS[kind]),
                first && [" in the ", placeName(first), sent.length === 1 && [": ", first.id]],
              ),
        ]);
        if (first) await warnIfUnhandled(operator, target.name, first);
      }),
    );
  }
}
