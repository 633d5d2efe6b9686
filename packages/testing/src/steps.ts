import type { Ctx, Plugin, StepInfo } from "@scallion/kernel";
import type { EmbeddedWorkflows } from "@scallion/workflow/pglite";

type RunSource = ReturnType<ReturnType<EmbeddedWorkflows["open"]>["source"]>;

/** What runs in place of a step. Its result is the step's. */
export type StepReplacement = (step: StepInfo) => unknown;

export interface Crash {
  readonly workflow: string;
  readonly step: string;
  /** Whether the step's result reaches the store before the worker goes. */
  readonly stored: boolean;
}

const keyOf = (workflow: string, step: string) => JSON.stringify([workflow, step]);

/** What a test has arranged for steps: other code in their place, and crashes. */
export class Steps implements Plugin {
  readonly name = "testing:steps";
  /** Those that have yet to happen. */
  readonly crashes = new Set<Crash>();
  readonly #replacements = new Map<string, StepReplacement>();
  /** The workflow of each run, by its id. */
  readonly #workflows = new Map<string, string>();

  replace(workflow: string, step: string, replacement: StepReplacement): void {
    this.#replacements.set(keyOf(workflow, step), replacement);
  }

  onReceive({ kind, id, name }: Ctx): void {
    if (kind === "workflow") this.#workflows.set(id, name);
  }

  async aroundStep(step: StepInfo, next: () => Promise<unknown>): Promise<unknown> {
    const replacement = this.#replacements.get(keyOf(step.ctx.name, step.name));
    return replacement ? replacement(step) : next();
  }

  /**
   * A crash takes the run from its worker at a checkpoint. The handler is left where it stands and all that it had
   * not stored is lost, so the next pass finds just what it would after a kill.
   */
  follow(source: RunSource): RunSource {
    const checkpoint = source.checkpoint.bind(source);
    source.checkpoint = (write, receiver) => {
      const done = write.entries.filter(({ kind, status }) => kind === "step" && status === "completed");
      const crash = [...this.crashes].find(
        ({ workflow, step }) => workflow === this.#workflows.get(write.id) && done.some(({ name }) => name === step),
      );
      if (!crash) return checkpoint(write, receiver);
      this.crashes.delete(crash);
      const lose = () => receiver.onReply({ loss: "released" });
      if (crash.stored) checkpoint(write, { onReply: lose, onFailure: (error) => receiver.onFailure(error) });
      else lose();
    };
    return source;
  }
}
