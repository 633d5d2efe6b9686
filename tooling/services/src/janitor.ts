// A process of its own that outlives its parent just long enough to clean up. All it needs is for the channel to
// close, so it works after Ctrl-C, a crash or SIGKILL alike.
import { rm } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { removeKeys, removeSchemas } from "./leftovers.ts";

export type Chore =
  | { readonly kind: "process"; readonly pid: number; readonly signal: NodeJS.Signals }
  | { readonly kind: "exited"; readonly pid: number }
  | { readonly kind: "folder"; readonly path: string }
  | { readonly kind: "keys" | "schemas"; readonly url: string; readonly namespace: string };

const processes = new Map<number, NodeJS.Signals>();
const leftovers: Array<() => Promise<void>> = [];

process.on("message", (chore: Chore) => {
  if (chore.kind === "process") processes.set(chore.pid, chore.signal);
  else if (chore.kind === "exited") processes.delete(chore.pid);
  else if (chore.kind === "folder")
    leftovers.push(() => rm(chore.path, { recursive: true, force: true, maxRetries: 5 }));
  else leftovers.push(() => (chore.kind === "keys" ? removeKeys : removeSchemas)(chore.url, chore.namespace));
});

process.on("disconnect", async () => {
  await Promise.all([...processes].map(([pid, signal]) => stop(pid, signal)));
  for (const removal of await Promise.allSettled(leftovers.map((remove) => remove()))) {
    if (removal.status === "rejected") console.error(`Could not clean up: ${(removal.reason as Error).message}`);
  }
});

process.send?.("ready");

async function stop(pid: number, signal: NodeJS.Signals): Promise<void> {
  try {
    process.kill(pid, signal);
    for (let waits = 0; waits < 200 && process.kill(pid, 0); waits++) await sleep(10);
  } catch {
    // It is gone.
  }
}
