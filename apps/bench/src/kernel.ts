import { type Assignment, Attempt, hooksOf, toPlugin } from "@scallion/kernel/engine";
import { middleware } from "./scallion/defaults.ts";

const ATTEMPTS = 200_000;

const assignment: Assignment = {
  ...({ kind: "task", id: "1", name: "work", queue: "default", attempt: 1, headers: {}, metadata: undefined } as const),
  logger: console,
  timeout: undefined,
  keepsScope: false,
  decode: () => 1,
  validate: (input) => input,
  handle: async (input) => input,
};

/** Microseconds for one attempt through three middleware, with no store. */
export async function timeKernel(): Promise<number> {
  const hooks = hooksOf(middleware.map(toPlugin));
  const rules = { onAbort: "reject", reserved: new Set<string>(), context: undefined } as const;
  const start = performance.now();
  for (let done = 0; done < ATTEMPTS; done++)
    await new Promise((end) => new Attempt(assignment, hooks, rules).run(end));
  return ((performance.now() - start) / ATTEMPTS) * 1000;
}
