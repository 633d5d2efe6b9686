import type { ItemTree, Json } from "@scallion/sdk/operator";
import type { Branch } from "../terminal/output.ts";
import { style, type Text } from "../terminal/text.ts";
import { errorText, NOUNS, placeName, relative, span, toned, valueText } from "./words.ts";

type Work = Json<ItemTree>;
type Step = Work["steps"][number];
type Attempt = Step["attempts"][number];

const WIDE = 400;
const NARROW = 100;
const CUT: Branch = { lines: [style("dim", "… and more. Inspect one of these to see further")] };

const spaced = (...parts: Text[]): Text => parts.filter(Boolean).map((part, at) => [at > 0 && "  ", part]);
const field = (name: string, value: Text): Text => value !== undefined && [style("dim", name.padEnd(9)), value];
const took = (from: string | undefined, to: string | undefined) =>
  from && to && style("dim", span(Math.max(0, Date.parse(to) - Date.parse(from))));

const failures = (attempts: readonly Attempt[]): Branch[] =>
  attempts.flatMap((each) =>
    each?.error ? { lines: [spaced(`attempt ${each.attempt}`, errorText(each.error, WIDE))] } : [],
  );

function stepBranch({ name, kind, status, attempts, until, result, undo, awaits = [], children }: Step): Branch {
  const awaited = awaits.map(({ signal, event, match }) => [
    signal ?? event,
    match !== undefined && [" ", valueText(match, NARROW)],
  ]);
  return {
    lines: [
      spaced(
        [style("dim", kind), " ", style("bold", name)],
        toned(status),
        awaited.length > 0 && ["for ", awaited.map((each, at) => [at > 0 && " or ", each])],
        until && `${status === "waiting" ? "until" : "again at"} ${until} (${relative(until)})`,
        took(attempts[0]?.startedAt, attempts.at(-1)?.endedAt),
        children.length === 0 && result !== undefined && ["→ ", valueText(result, NARROW)],
      ),
    ],
    branches: [
      ...failures(attempts),
      ...children.map((child) => workBranch(child, false)),
      ...(undo
        ? [{ lines: [spaced("undo", toned(undo.status), relative(undo.until))], branches: failures(undo.attempts) }]
        : []),
    ],
  };
}

function deliveryBranch({ group, status, failures, dueAt, error }: Work["deliveries"][number]): Branch {
  const tries = failures > 0 && `${failures} failed`;
  return {
    lines: [spaced([style("dim", "group "), group], toned(status), tries, relative(dueAt), errorText(error, WIDE))],
  };
}

function detailsOf(work: Work): Text[] {
  const { key, input, fields, headers, metadata, progress, result, sentAt, dueAt, endedAt, parent, worker } = work;
  const time = (when: string | undefined) => when && `${when} (${relative(when)})`;
  return [
    field("sent", time(sentAt)),
    field("due", time(dueAt)),
    field("ended", time(endedAt)),
    field("parent", parent),
    field("worker", worker),
    field("key", key),
    field("input", valueText(input ?? fields, WIDE)),
    field("headers", Object.keys(headers).length > 0 ? valueText(headers, WIDE) : undefined),
    field("metadata", valueText(metadata, WIDE)),
    field(work.kind === "workflow" ? "state" : "progress", valueText(progress, WIDE)),
    field("result", valueText(result, WIDE)),
  ];
}

export function workBranch(work: Work, isRoot: boolean): Branch {
  const { kind, name, id, status, removed, sentBy, result, error, errors } = work;
  return {
    lines: [
      spaced(
        [style("dim", NOUNS[kind]), " ", style("bold", name)],
        id,
        removed ? style("dim", "its record is gone") : toned(status),
        took(work.sentAt, work.endedAt),
        isRoot && style("dim", `in the ${placeName(work)}`),
        sentBy && style("dim", `from the group ${sentBy}`),
        !isRoot && result !== undefined && ["→ ", valueText(result, NARROW)],
      ),
      ...(isRoot ? detailsOf(work) : []),
      errors.length === 0 && field("error", errorText(error, WIDE)),
    ],
    branches: [
      ...failures(errors as readonly never[]),
      ...work.steps.map(stepBranch),
      ...work.deliveries.map(deliveryBranch),
      ...work.children.map((child) => workBranch(child, false)),
      ...(work.truncated ? [CUT] : []),
    ],
  };
}
