import { createWorkflows, defineWorkflow } from "@scallion/workflow";

const CROWD = 1_000_000;
const CHUNK = 20_000;

/** Fills a database with a million runs that sleep and a million that have ended, of the workflow that is timed. */
export async function crowd(postgres: string): Promise<void> {
  const Work = defineWorkflow<boolean>("work");
  await using workflows = createWorkflows({ postgres });
  workflows.handle(Work, (sleeps, ctx) => (sleeps ? ctx.sleep("long", "30d") : ctx.step("one", () => 1)));
  for (let started = 0; started < 2 * CROWD; started += CHUNK) {
    await workflows.startMany(
      Work,
      Array.from({ length: CHUNK }, (_, n) => n % 2 === 0),
    );
    await workflows.drain({ concurrency: 1000 });
  }
}
