// Ways to wait for a condition, in place of a sleep.
import { expect, vi } from "vitest";

export interface Latch<T> extends Promise<T> {
  open(value: T): void;
}

/** A promise that the test resolves. */
export function latch<T = void>(): Latch<T> {
  let open!: (value: T) => void;
  const promise = new Promise<T>((resolve) => {
    open = resolve;
  });
  return Object.assign(promise, { open });
}

export const forever = (): Promise<never> => new Promise(() => {});

export function aborted(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) =>
    signal.aborted ? resolve(signal.reason) : signal.addEventListener("abort", () => resolve(signal.reason)),
  );
}

/** Retries an assertion until it holds. */
export async function eventually<T>(assertion: () => T | Promise<T>): Promise<T> {
  // An assertion that needs a server has skipped the test, which no retry changes.
  const once = async () => {
    try {
      return { value: await assertion() };
    } catch (error) {
      if (Object(error).code === "VITEST_PENDING") return { error };
      throw error;
    }
  };
  const outcome = await vi.waitFor(once, { timeout: 30_000, interval: 10 });
  if ("error" in outcome) throw outcome.error;
  return outcome.value;
}

/** A handler that waits to be told how the work with each input ends. */
export function gated<Input>() {
  const started: Input[] = [];
  const gates = new Map<Input, Latch<Error | undefined>>();
  return {
    started,
    async handler(input: Input): Promise<Input> {
      const gate = latch<Error | undefined>();
      started.push(input);
      gates.set(input, gate);
      const error = await gate;
      if (error) throw error;
      return input;
    },
    untilRunning: (inputs: Input[]) => eventually(() => expect([...gates.keys()].sort()).toEqual(inputs)),
    end(input: Input, error?: Error): void {
      gates.get(input)?.open(error);
      gates.delete(input);
    },
  };
}

export const until = (work: { status(): Promise<string> }, status: string): Promise<void> =>
  eventually(async () => expect(await work.status()).toBe(status));
