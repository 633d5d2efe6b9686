// A worker for tests to kill, freeze and stop. Each input tells its handler what to do.
import { drivers, type Place } from "./drivers.ts";

export interface WorkerSpec {
  readonly driver: string;
  readonly place: Place;
  readonly concurrency: number;
}

export interface Report {
  readonly event: "ready" | "started" | "stored";
  readonly id?: string;
  readonly outcome?: string | undefined;
}

const { driver, place, concurrency } = JSON.parse(process.argv[2] as string) as WorkerSpec;
const report = (message: Report) => process.connected && new Promise((sent) => process.send?.(message, sent));
const silent = { debug() {}, info() {}, warn() {}, error() {} };
const subject = drivers.find(({ name }) => name === driver)?.create(place, { logger: silent });
if (!subject) throw new Error(`There is no driver "${driver}"`);

subject.engine.use({ afterProcessed: ({ id, outcome }) => report({ event: "stored", id, outcome }) });
subject.handle(async (input, ctx) => {
  await report({ event: "started", id: ctx.id });
  if (input === "kill") process.kill(process.pid, "SIGKILL");
  if (input === "hang") await new Promise(() => {});
  if (input === "block") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 7000);
});
await subject.engine.work({ concurrency });
await report({ event: "ready" });

// With the channel gone and the engine closed, nothing is left to keep the process alive.
process.on("disconnect", () => void subject.engine.close({ timeout: 100 }));
