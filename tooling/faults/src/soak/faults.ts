// What a soak does to its stage. Each fault resolves once it has been mended.
import { setTimeout as sleep } from "node:timers/promises";
import { moveSlot, type Restartable } from "@scallion/services";
import type { Member, Stage } from "./stage.ts";

interface Target {
  readonly stage: Stage;
  /** The one to suffer, if the fault is a worker's. It holds work of every engine. */
  readonly worker: Member;
  pick<T>(choices: readonly T[]): T;
}

/** Long enough for the others to take a worker for dead, and to finish its work. */
const FATAL = 6000;
const MOVED_KEYS = ["default", "message", "ordered-message", "limited-message%p1", "receipts"];

async function sever(member: Member, how: "cut" | "stall", ms: number): Promise<void> {
  for (const link of member.links) link[how]();
  await sleep(ms);
  for (const link of member.links) link.restore();
}

async function freeze(member: Member, during: Promise<unknown>): Promise<void> {
  member.signal("SIGSTOP");
  await during;
  member.signal("SIGCONT");
}

async function crash(server: Restartable, ms: number): Promise<void> {
  await server.kill();
  await sleep(ms);
  await server.restart();
}

export const FAULTS = {
  async kill({ stage, worker }) {
    const at = Date.now();
    worker.signal("SIGKILL");
    await worker.exited;
    stage.ledger.write(["killed", worker.name, String(at)]);
    await Promise.all([stage.replace(worker), sleep(FATAL)]);
  },
  deploy({ stage, worker }) {
    worker.order("stop");
    return stage.replace(worker);
  },
  freeze: ({ worker, pick }) => freeze(worker, sleep(pick([500, 4000]))),
  /** It wakes up to find that its work is no longer its own. */
  "freeze and cut": ({ worker }) => freeze(worker, sever(worker, "cut", FATAL)),
  cut: ({ worker, pick }) => sever(worker, "cut", pick([300, 2500, FATAL])),
  stall: ({ worker, pick }) => sever(worker, "stall", pick([500, 4000, 12_000])),
  "cut a producer": ({ stage, pick }) =>
    sever(pick(stage.producers), pick(["cut", "stall"]), pick([300, 2000, 12_000])),
  async "drop replies"({ stage, pick }) {
    for (let drops = 0; drops < 20; drops++, await sleep(100))
      void pick(pick([...stage.workers, ...stage.producers]).links).dropReplyTo(/"call"|"marks"/);
  },
  async "restart Redis"({ stage, pick }) {
    const [{ nodes }, ms] = [stage.cluster, pick([0, 4000])];
    await Promise.all(pick([nodes, [pick(nodes)]]).map((node) => crash(node, ms)));
  },
  "restart Postgres": ({ stage, pick }) => crash(stage.postgres, pick([0, 4000])),
  async "move slots"({ stage, pick }) {
    for (const key of ["default", pick(MOVED_KEYS)]) await moveSlot(stage.cluster, key);
  },
} satisfies Record<string, (target: Target) => Promise<void>>;

export type FaultName = keyof typeof FAULTS;
