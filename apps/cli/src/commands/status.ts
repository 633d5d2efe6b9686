import { setTimeout as sleep } from "node:timers/promises";
import type { Operator, Overview, Scope } from "@scallion/sdk/operator";
import { createLogUpdate } from "log-update";
import { interval, scopeOf, withScope } from "../arguments.ts";
import { EXIT } from "../exits.ts";
import { operate, untilInterrupted } from "../operate.ts";
import { program } from "../program.ts";
import { format, line, show, type View } from "../terminal/output.ts";
import { style } from "../terminal/text.ts";
import { statusView } from "../views/status.ts";

async function watch(operator: Operator, scope: Scope, every: number): Promise<void> {
  const signal = untilInterrupted();
  const redraw = process.stdout.isTTY && !program.opts().json && createLogUpdate(process.stdout);
  for (let before: Overview | undefined; !signal.aborted; await sleep(every, 0, { signal }).catch(() => {})) {
    const overview = await operator.overview(scope);
    const tables = statusView(before);
    const view: View<Overview> = (shown) => [line(style("dim", shown.at)), ...tables(shown)];
    if (redraw) redraw(format(overview, view));
    else await show(overview, view);
    before = overview;
  }
}

export function addStatus(): void {
  withScope(program.command("status").description("how each queue, workflow schema and consumer group is doing"))
    .option("-w, --watch", "keep showing it, with rates, until interrupted")
    .option("--interval <duration>", "how often to look while watching (default: 2s)", interval)
    .action((flags) =>
      operate(async (operator) => {
        if (flags.watch) return watch(operator, scopeOf(flags), flags.interval ?? 2000);
        const overview = await operator.overview(scopeOf(flags));
        if (overview.problems.length > 0) process.exitCode = EXIT.server;
        await show(overview, statusView());
      }),
    );
}
