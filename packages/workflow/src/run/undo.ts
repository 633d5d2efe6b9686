import { PermanentError } from "@scallion/kernel";
import type { Recorded } from "../store.ts";
import type { Pass } from "./pass.ts";
import { type Body, persist, type StepSettings } from "./steps.ts";

/** How long a handler that has gone quiet, short of a step that it must undo, gets to come to it. */
const PATIENCE = 2000;

/** Runs the undos of a run, latest first, once a replay of its handler has come to each step that has one. */
export class Unwinder {
  readonly #pass: Pass;
  readonly #met = new Map<string, { readonly body: Body; readonly settings: StepSettings }>();
  /** The last attempt at each step that was begun with an undo. */
  readonly #begun = new Map<string, number>();
  #replayed: { resolve(): void; reject(error: unknown): void } | undefined;
  #giveUp: ((error: unknown) => void) | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(pass: Pass) {
    this.#pass = pass;
    for (const { kind, name, attempt } of pass.run.history) if (kind === "intent") this.#begun.set(name, attempt);
  }

  meet(name: string, body: Body, settings: StepSettings): void {
    this.#met.set(name, { body, settings });
  }

  /** A step that a crash cut short has failed again, so nobody knows yet whether it has anything to undo. */
  staysInDoubt(error: unknown): void {
    this.#giveUp?.(error);
  }

  /** The handler has gone as far as its history takes it. */
  rest(): void {
    const unmet = [...this.#begun].filter(([name, attempt]) => !this.#met.has(name) && this.#needsUndo(name, attempt));
    clearTimeout(this.#timer);
    if (unmet.length === 0) this.#replayed?.resolve();
    else {
      const names = unmet.map(([name]) => `"${name}"`).join(", ");
      const error = new PermanentError(
        `Cannot undo ${names}: the handler no longer comes to that step, or gives it no undo. Deploy one that does, then replay`,
      );
      this.#timer = setTimeout(() => this.#replayed?.reject(error), PATIENCE).unref();
    }
  }

  async run(replayHandler: () => unknown): Promise<void> {
    const pass = this.#pass;
    await new Promise<void>((resolve, reject) => {
      this.#replayed = { resolve, reject };
      // However it ends, that is how it ended before.
      new Promise((end) => end(replayHandler())).catch(() => {});
      pass.journal.advanceSoon();
    });
    pass.journal.beginUndos();
    await new Promise((resolve, reject) => {
      this.#giveUp = reject;
      void this.#settleDoubts().then(resolve);
    });
    const done = [...this.#met.keys()].flatMap((name) => this.#resultOf(name) ?? []);
    for (const entry of done.sort((a, b) => b.position - a.position)) {
      const { settings } = this.#met.get(entry.name) as { settings: StepSettings };
      await persist(
        pass,
        { name: entry.name, kind: "undo", attempt: 1 },
        (step) => settings.undo?.(pass.unpack(entry), step),
        settings,
      );
    }
  }

  /** Runs again each step that a crash cut short. Its key makes that safe, and its undo needs the result. */
  async #settleDoubts(): Promise<void> {
    for (const [name, { body, settings }] of this.#met) {
      const slot = { name, kind: "step", attempt: this.#begun.get(name) ?? 0 } as const;
      // One that fails for good did nothing.
      if (this.#begun.has(name) && !this.#pass.journal.has(slot))
        await persist(this.#pass, slot, body, settings).catch(() => {});
    }
  }

  #needsUndo(name: string, attempt: number): boolean {
    const status = this.#pass.journal.find({ name, kind: "step", attempt })?.status ?? "completed";
    return status === "completed" && !this.#resultOf(name, "undo");
  }

  #resultOf(name: string, kind: "step" | "undo" = "step"): Recorded | undefined {
    for (let attempt = 1; ; attempt++) {
      const entry = this.#pass.journal.find({ name, kind, attempt });
      if (!entry || entry.status === "completed") return entry;
    }
  }
}
