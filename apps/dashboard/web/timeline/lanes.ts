// Lays the tree of a job or a run out as the lanes of a timeline.
import type { ErrorJson } from "@scallion/sdk/operator";
import { Box, CornerDownRight, Hourglass, type LucideIcon, Moon, RotateCw, Undo2, Users } from "lucide-react";
import type { Reply } from "../api.ts";
import { ENGINES, itemAddress } from "../places.ts";

export type Tree = Reply<"inspect">;
type Step = Tree["steps"][number];
type Progress = NonNullable<Step["undo"]>;

export interface Bar {
  readonly from: number;
  /** Undefined while it goes on. */
  readonly to: number | undefined;
  readonly status: string;
  readonly error?: ErrorJson | undefined;
}

export interface Lane {
  readonly id: string;
  readonly depth: number;
  readonly icon: LucideIcon;
  readonly name: string;
  readonly kind: string;
  readonly status: string;
  readonly bars: readonly Bar[];
  /** Its time is spent waiting, not working. */
  readonly waits?: boolean;
  readonly result?: unknown;
  readonly until?: string | undefined;
  readonly address?: string;
}

const ICONS: Record<string, LucideIcon> = { step: Box, sleep: Moon, child: CornerDownRight, call: CornerDownRight };

const timeOf = (at: string | undefined) => (at === undefined ? undefined : Date.parse(at));

function progressOf({ status, attempts, until }: Progress): Pick<Lane, "status" | "bars" | "until"> {
  const bars = attempts.filter(Boolean).map(({ startedAt, endedAt, error }) => ({
    from: Date.parse(startedAt),
    to: timeOf(endedAt),
    status: error ? "failed" : status === "completed" || endedAt ? "completed" : status,
    error,
  }));
  return { status, bars, until };
}

const stretch = (
  from: string | undefined,
  to: string | undefined,
  status: string,
  error: ErrorJson | undefined,
): Bar[] => (from === undefined ? [] : [{ from: Date.parse(from), to: timeOf(to), status, error }]);

export function lanesOf(tree: Tree, depth = 0, above = ""): Lane[] {
  const { kind, name, sentAt, endedAt, removed, status = removed ? "removed" : "published", steps } = tree;
  const address = itemAddress(tree);
  const lane = (part: string) => ({ id: `${above} ${address} ${part}`, depth: depth + 1 });
  const below = (children: readonly Tree[], by: number, part: string) =>
    children.flatMap((child) => lanesOf(child, depth + by, lane(part).id));
  const undos = steps.flatMap(({ name, undo }) =>
    undo ? [{ ...lane(`undo ${name}`), icon: Undo2, name, kind: "undo", ...progressOf(undo) }] : [],
  );
  const began = ({ bars }: Lane) => bars[0]?.from ?? Number.MAX_SAFE_INTEGER;
  return [
    {
      ...lane("itself"),
      depth,
      icon: ENGINES[kind].icon,
      name,
      kind: ENGINES[kind].item,
      status,
      bars: stretch(sentAt, kind === "message" ? sentAt : endedAt, status, tree.error),
      result: tree.result,
      until: tree.dueAt,
      ...(depth > 0 && { address }),
    },
    ...tree.errors.map(({ attempt, at, error }) => ({
      ...lane(`attempt ${attempt} ${at}`),
      icon: RotateCw,
      name: `Attempt ${attempt}`,
      kind: "",
      status: "failed",
      bars: stretch(at, at, "failed", error),
    })),
    ...tree.deliveries.map(({ group, status, error, dueAt }) => ({
      ...lane(`group ${group}`),
      icon: Users,
      name: group,
      kind: "group",
      status,
      bars: stretch(sentAt, sentAt, status, error),
      until: dueAt,
    })),
    ...steps.flatMap((step) => [
      {
        ...lane(`step ${step.name}`),
        icon: ICONS[step.kind] ?? Hourglass,
        name: step.name,
        kind: step.kind,
        waits: step.kind !== "step",
        result: step.result,
        ...progressOf(step),
      },
      ...below(step.children, 2, step.name),
    ]),
    ...below(tree.children, 1, ""),
    ...undos.sort((a, b) => began(a) - began(b)),
  ];
}
