// The entry of a worker process.
import { type App, UsageError } from "@scallion/sdk";
import { toExitError } from "../exits.ts";
import { loadModule } from "../modules.ts";
import type { Answers, Orders, ToSupervisor, ToWorker } from "./messages.ts";

const orders = JSON.parse(process.argv[2] as string) as Orders;
const slot = process.argv[3] as string;

const tell = (message: ToSupervisor) => new Promise((resolve) => process.send?.(message, undefined, {}, resolve));
const isRunnable = (value: unknown): value is App =>
  ["work", "drain", "close", "health", "use"].every((method) => typeof Object(value)[method] === "function");

// A terminal signals every process of the group at once. Only the supervisor takes a second signal for "now".
const stopping = new Promise<"stop">((resolve) => {
  for (const event of ["SIGINT", "SIGTERM", "disconnect"]) process.on(event, () => resolve("stop"));
  process.on("message", ({ type }: ToWorker) => type === "stop" && resolve("stop"));
  if (!process.connected) resolve("stop");
});

async function load(): Promise<App[]> {
  const exports = await loadModule(orders.module);
  const { default: inner } = Object(exports.default);
  const apps = [await (exports.app ?? inner ?? exports.default ?? exports)].flat();
  if (apps.length > 0 && apps.every(isRunnable)) return apps;
  throw new UsageError(`${orders.module} must export an app, an engine or a list of them, by default or as "app"`);
}

async function answerQuestions(apps: readonly App[]): Promise<void> {
  const { measure } = await import("./metrics.ts");
  const answers: { [Topic in keyof Answers]: () => Promise<Answers[Topic]> } = {
    health: () => Promise.all(apps.map((app) => app.health())),
    ...measure(apps, slot),
  };
  process.on("message", async (message: ToWorker) => {
    if (message.type !== "ask") return;
    await tell({
      type: "answer",
      number: message.number,
      answer: await answers[message.topic]().catch(() => undefined),
    });
  });
}

async function work(apps: readonly App[]): Promise<"drained" | "stop"> {
  if (orders.measure) await answerQuestions(apps);
  await tell({ type: "loaded" });
  if (orders.drain) {
    await tell({ type: "ready" });
    await Promise.all(apps.map((app) => app.drain(orders.options)));
    return "drained";
  }
  await Promise.all(apps.map((app) => app.work(orders.options)));
  await tell({ type: "ready" });
  return stopping;
}

try {
  const apps = await Promise.race([stopping, load()]);
  const end = apps === "stop" ? apps : await Promise.race([stopping, work(apps)]);
  const reports = await Promise.all(apps === "stop" ? [] : apps.map((app) => app.close({ timeout: orders.timeout })));
  await tell(
    end === "drained" ? { type: end } : { type: "stopped", abandoned: reports.flatMap((each) => each.abandoned) },
  );
} catch (error) {
  const { message, exitCode } = toExitError(error);
  await tell({ type: "failed", message, exitCode });
  process.exitCode = exitCode;
}
// The module may have left timers and pools open.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));
