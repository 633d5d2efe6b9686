import { onTestFinished } from "vitest";

/** Closes an engine when the test ends, without waiting for handlers that never will. */
export function closing<Engine extends { close(options: { timeout: number }): Promise<unknown> }>(
  engine: Engine,
): Engine {
  onTestFinished(async () => void (await engine.close({ timeout: 0 })));
  return engine;
}

/** The statuses that any work has. */
export async function counts(engine: { stats(): Promise<Record<string, number>> }): Promise<Record<string, number>> {
  return Object.fromEntries(Object.entries(await engine.stats()).filter(([, count]) => count !== 0));
}
