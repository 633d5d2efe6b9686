import { CommanderError } from "@commander-js/extra-typings";
import { NotFoundError, SendUncertainError, StoreError, UsageError, ValidationError } from "@scallion/sdk";
import { complain } from "./terminal/output.ts";

export const EXIT = { problem: 1, usage: 2, missing: 3, server: 4, unconfirmed: 5 } as const;

/** An error whose exit code is known already. */
export class ExitError extends Error {
  override readonly name = "ExitError";
  readonly exitCode: number;

  constructor(message: string, exitCode: number) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** What a user can mend gets its message. Anything else is a bug, and gets its stack. */
export function toExitError(thrown: unknown): ExitError {
  if (thrown instanceof ExitError) return thrown;
  const { message = String(thrown), stack = message } = Object(thrown) as Partial<Error>;
  if (thrown instanceof CommanderError) return new ExitError(message.replace(/^error: /, ""), EXIT.usage);
  if (thrown instanceof UsageError || thrown instanceof ValidationError) return new ExitError(message, EXIT.usage);
  if (thrown instanceof NotFoundError) return new ExitError(message, EXIT.missing);
  if (thrown instanceof StoreError || thrown instanceof SendUncertainError) return new ExitError(message, EXIT.server);
  return new ExitError(stack, EXIT.problem);
}

export function report(thrown: unknown): void {
  if (thrown instanceof CommanderError && (thrown.exitCode === 0 || thrown.code === "commander.help")) {
    process.exitCode = thrown.exitCode && EXIT.usage;
    return;
  }
  const { message, exitCode } = toExitError(thrown);
  complain(message, exitCode);
  process.exitCode = exitCode;
}
