import type { Delivery } from "@scallion/streams";
import type { StepRecord } from "@scallion/workflow";
import type { WorkTree } from "../inspect.ts";
import { handleOf, type Item, itemOfMessage, itemOfWork } from "./items.ts";
import type { Sources, WorkSource } from "./sources.ts";

/** An item and all that came of it: the `WorkTree` of `app.inspect`, with results and in one shape for every engine. */
export interface ItemTree extends Omit<Item, "sentAt"> {
  /** Its record is gone, as a job's is 5 min after it completed. Only its place, id, name and children are known. */
  readonly removed: boolean;
  readonly sentAt: Date | undefined;
  /** If a message's handler sent it, that handler's group. */
  readonly sentBy: string | undefined;
  /** Set once it has completed. */
  readonly result: unknown;
  /** The attempts of a job that failed, oldest first. */
  readonly errors: ReadonlyArray<{ readonly attempt: number; readonly at: Date; readonly error: Error }>;
  /** A run's steps and waits, each with the runs, jobs and messages that it sent. */
  readonly steps: ReadonlyArray<StepRecord & { readonly children: readonly ItemTree[] }>;
  readonly deliveries: readonly Delivery[];
  /** What it sent outside any step that is listed. */
  readonly children: readonly ItemTree[];
  /** It has more below it than one call reads. */
  readonly truncated: boolean;
}

type Node = Exclude<WorkTree, { kind: "step" }>;

const BLANK = { status: undefined, key: undefined, input: undefined, headers: {}, metadata: undefined };

/** It was removed just now, or stored with a codec that the operator was not given. */
const unreadable = (): undefined => undefined;

export async function treeOf(sources: Sources, root: Item): Promise<ItemTree> {
  const homes = await sources.around(root);
  const homeOf = ({ kind, queue }: Node) =>
    homes.find((home) => home.kind === kind && (kind === "workflow" || home.source === queue));

  async function own(node: Node): Promise<Partial<ItemTree>> {
    if (!node.info) return { removed: true };
    if (node.kind === "message")
      return { ...itemOfMessage(node.queue as string, node.info), deliveries: node.info.deliveries };
    const home = homeOf(node) as WorkSource;
    const result =
      node.info.status === "completed" ? await handleOf(home, node.id).result().catch(unreadable) : undefined;
    return { ...itemOfWork(home, node.info), result, ...(node.kind === "task" && { errors: node.info.errors }) };
  }

  const below = ({ children }: WorkTree) => Promise.all(children.filter((child) => child.kind !== "step").map(convert));

  async function convert(node: Node): Promise<ItemTree> {
    const { kind, id, name, queue, group } = node;
    const steps = node.children.filter((child) => child.kind === "step");
    const [facts, children, withChildren] = await Promise.all([
      own(node),
      below(node),
      Promise.all(steps.map(async (step) => ({ ...step.info, children: await below(step) }))),
    ]);
    return {
      ...{ kind, source: queue ?? homeOf(node)?.source ?? "", id, name, ...BLANK, sentAt: undefined },
      ...{ removed: false, result: undefined, errors: [], deliveries: [], ...facts },
      sentBy: group,
      steps: withChildren,
      children,
      truncated: [node, ...steps].some(({ truncated }) => truncated),
    };
  }

  return convert((await sources.trace(root, homes)) as Node);
}
