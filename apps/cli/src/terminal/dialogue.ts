import { createLogUpdate } from "log-update";
import { EXIT, ExitError } from "../exits.ts";
import { note } from "./output.ts";
import { render, type Text } from "./text.ts";

type Tell = (done: number, total?: number) => void;

/** Shows how far `work` has come, once it has taken long enough to wonder: in place, or in a log every few seconds. */
export async function withProgress<T>(doing: string, work: (tell: Tell) => Promise<T>): Promise<T> {
  const inPlace = process.stderr.isTTY ? createLogUpdate(process.stderr, { showCursor: true }) : undefined;
  let next = performance.now() + (inPlace ? 300 : 1000);
  const tell: Tell = (done, total) => {
    if (performance.now() < next) return;
    next = performance.now() + (inPlace ? 100 : 3000);
    const text: Text = [doing, " ", done, total !== undefined && [" of ", total], "…"];
    if (inPlace) inPlace(render(text));
    else note(text);
  };
  try {
    return await work(tell);
  } finally {
    inPlace?.clear();
  }
}

/** Throws unless --yes was given, or a person says yes. `action` is what would be done. */
export async function confirm(action: Text, yes: boolean | undefined): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY) throw new ExitError(`This would ${render(action)}. Pass --yes to do it`, EXIT.unconfirmed);
  const prompts = await import("@clack/prompts");
  const answer = await prompts.confirm({
    message: `Really ${render(action)}?`,
    initialValue: false,
    output: process.stderr,
  });
  if (answer !== true) throw new ExitError("Nothing was changed", EXIT.unconfirmed);
}
