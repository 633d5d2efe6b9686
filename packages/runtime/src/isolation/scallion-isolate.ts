// The entry of an isolate: a thread or a process that runs one handler call at a time.
import { parentPort, Worker } from "node:worker_threads";
import { type Logger, PermanentError, Retry, Skip, UsageError, ValidationError } from "@scallion/kernel";
import { ambient } from "@scallion/kernel/engine";
import { flattenError, reviveError, withoutForeignCause } from "../values/errors.ts";
import { pack, packEach, type Report, type Request, ROLE, unpackEach } from "./messages.ts";

const post = (report: Report) => (parentPort ? parentPort.postMessage(report) : process.send?.(report));

/** From a thread of its own, since a handler that never yields would not see its parent die. */
const WATCHDOG = `
  const { workerData: parent } = require("node:worker_threads");
  setInterval(() => process.ppid !== parent && process.kill(process.pid, "SIGKILL"), 500);
`;

const [, , role, parentPid] = process.argv;

if (role === ROLE && parentPort) parentPort.on("message", serve);
else if (role === ROLE) {
  process.on("message", serve);
  // A terminal sends Ctrl-C to the whole group. The parent decides whether the work may finish.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});
  new Worker(WATCHDOG, { eval: true, workerData: Number(parentPid), execArgv: [] }).unref();
}

async function serve(request: Request): Promise<void> {
  let over = false;
  // What a handler leaves running must not pass for the next one's.
  const report = (message: Report) => void (over || post(message));
  try {
    const handler: unknown = (await import(request.module))[request.export];
    if (typeof handler !== "function")
      throw new UsageError(`${request.module} has no function as its "${request.export}" export`);
    const ctx = contextOf(request, report);
    report({
      type: "result",
      value: packResult(await ambient.run({ ctx: ctx as never }, () => handler(ctx.input, ctx))),
    });
  } catch (error) {
    const as = error instanceof Retry ? "retry" : error instanceof Skip ? "skip" : undefined;
    const flat = flattenError(error);
    const value = packEach({ whole: reviveError(flat) }).packed.whole ?? pack(reviveError(withoutForeignCause(flat)));
    report({ type: "error", value, as, delay: error instanceof Retry ? error.delay : undefined });
  }
  over = true;
}

function packResult(result: unknown): string {
  try {
    return pack(result);
  } catch (error) {
    throw new ValidationError(`Cannot store the result: ${(error as Error).message}`);
  }
}

function contextOf({ ctx: packed, leftBehind }: Request, report: (message: Report) => void): Record<string, unknown> {
  const log = (level: keyof Logger) => (first: object | string, message?: string) => {
    if (typeof first === "string") return report({ type: "log", level, fields: {}, message: first });
    const fields = packEach(first instanceof Error ? { err: first } : first).packed;
    return report({ type: "log", level, fields, message: message ?? (first as Error).message });
  };
  const ctx: Record<string, unknown> = unpackEach(packed);
  for (const key of leftBehind) {
    const get = () => {
      throw new PermanentError(`ctx.${key} is not data, so it cannot cross into an isolated handler`);
    };
    Object.defineProperty(ctx, key, { get });
  }
  return Object.assign(ctx, {
    logger: { debug: log("debug"), info: log("info"), warn: log("warn"), error: log("error") },
    progress: async (value: unknown) => report({ type: "progress", value: pack(value) }),
  });
}
