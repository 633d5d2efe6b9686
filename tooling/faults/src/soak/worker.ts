// A soak's worker process. It handles every line, and notes all that it does in the ledger.
import { setTimeout as sleep } from "node:timers/promises";
import { type Ctx, PermanentError, type RunCtx } from "@scallion/sdk";
import { insist, join } from "./member.ts";
import { failsOnce, fateOf, isSlow, LINES, lineOf, plotOf, Receipts, stream, task, workflow } from "./workload.ts";

/** "hold" has the next handler of each engine wait until "release", so that a fault is sure to meet running work. */
export type Order = "hold" | "release" | "stop";
export type News = "ready" | "holding";

const { role, ledger, app } = join();
const tell = (news: News) => process.send?.(news);
const attempts = new WeakMap<Ctx, string>();
const attemptOf = (ctx: Ctx) => attempts.get(ctx) as string;
const itemOf = (ctx: Ctx) => `${ctx.name}:${ctx.input}`;
let serial = 0;

const toHold = new Set<Ctx["kind"]>();
let held: Array<() => void> = [];

/** Stands for the time that real work takes, and for its passing failures. It ignores its signal. */
async function toil(ctx: Ctx, attempt: number): Promise<void> {
  const n = ctx.input as number;
  if (toHold.delete(ctx.kind)) {
    if (toHold.size === 0) tell("holding");
    await new Promise<void>((release) => held.push(release));
  }
  if (isSlow(n)) await sleep(50);
  if (failsOnce(n) && attempt === 1) throw new Error("once");
}

async function handle(n: number, ctx: Ctx): Promise<string> {
  await toil(ctx, ctx.attempt);
  if (fateOf(ctx.name, n) === "failed") throw new PermanentError("for good");
  ledger.write(["effect", itemOf(ctx), attemptOf(ctx)]);
  return attemptOf(ctx);
}

async function undoableStep(ctx: RunCtx<number>, name: string): Promise<void> {
  const [item, attempt] = [itemOf(ctx), attemptOf(ctx)];
  const source = await ctx.step(
    name,
    async (step) => {
      await toil(ctx, step.attempt);
      ledger.write(["effect", item, attempt, name, step.idempotencyKey]);
      return attempt;
    },
    { backoff: 20, undo: (result) => ledger.write(["undo", item, attempt, name, result]) },
  );
  ledger.write(["passed", item, attempt, name, source]);
}

async function saga(n: number, ctx: RunCtx<number>): Promise<string> {
  await undoableStep(ctx, "reserve");
  await undoableStep(ctx, "charge");
  const plot = plotOf(n);
  if (plot === "failure") throw new PermanentError("for good");
  if (plot === "sleep") await ctx.sleep("nap", 200);
  if (plot === "signal" || plot === "cancel") await ctx.waitForSignal("wait", "go");
  if (plot === "child") {
    await ctx.invokeAndWait("child", workflow("child"), n);
    ledger.write(["sent", `child:${n}`, "completed"]);
  }
  if (plot === "call") {
    await ctx.call("call", task("called-job"), n);
    ledger.write(["sent", `called-job:${n}`, "completed"]);
  }
  ledger.write(["effect", itemOf(ctx), attemptOf(ctx)]);
  return attemptOf(ctx);
}

app.use({
  async aroundAttempt(ctx, next) {
    attempts.set(ctx, `${role.name}.${serial++}`);
    ledger.write(["start", itemOf(ctx), attemptOf(ctx)]);
    try {
      return await next();
    } finally {
      ledger.write(["end", itemOf(ctx), attemptOf(ctx)]);
    }
  },
  onError() {},
  afterProcessed(ctx) {
    // These two are also what a refusal by the fence looks like.
    if (ctx.outcome !== "released" && ctx.outcome !== "cancelled")
      ledger.write(["stored", itemOf(ctx), attemptOf(ctx), ctx.outcome as string]);
  },
});

for (const name of Object.keys(LINES)) {
  const { engine, perKey, ordered } = lineOf(name);
  // An outage fails a `publishTo`, so the budget must outlast one.
  const options = { attempts: 10, backoff: 20, ...(ordered ? { ordered } : perKey && { perKey }) };
  if (engine === "jobs") app.handle(task(name), handle, options);
  else if (engine === "runs") app.handle(workflow(name), name === "saga" ? saga : handle, options);
  else if (!ordered) app.subscribe(stream(name), handle, { ...options, group: "soak" });
  else {
    const withReceipt = async (n: number, ctx: Ctx): Promise<[number, string]> => [n, await handle(n, ctx)];
    app.subscribe(stream(name), withReceipt, { ...options, group: "soak", publishTo: Receipts });
  }
}

process.on("message", (order: Order) => {
  toHold.clear();
  for (const release of held) release();
  held = [];
  if (order === "hold") toHold.add("task").add("message").add("workflow");
  if (order === "stop") void app.close().then(() => process.exit(0));
});

// A supervisor would start it again until its servers can be reached.
await insist(() => app.work({ concurrency: 50 }));
tell("ready");
