import { once } from "node:events";
import { Option } from "@commander-js/extra-typings";
import { given, integer, timeout } from "../arguments.ts";
import { operate, untilInterrupted } from "../operate.ts";
import { program } from "../program.ts";
import { line, show } from "../terminal/output.ts";

export function addServing(): void {
  program
    .command("work")
    .description("run the app that a TypeScript or JavaScript module exports, until SIGTERM or SIGINT")
    .argument("<module>", 'whose default export, or export "app", is an app, an engine or a list of them')
    .option("-p, --processes <count>", "how many processes to keep running", integer(1, 1024), 1)
    .option("-c, --concurrency <count>", "handlers at once, for each engine of each process", integer(1))
    .option("--drain", "end once nothing is due")
    .option("--timeout <duration>", "how long running work gets to finish after a signal (default: 25s)", timeout)
    .option("--port <port>", "serve /health and Prometheus's /metrics; 0 picks a free port", integer(0, 65_535))
    .option("--host <address>", "the address for --port", "127.0.0.1")
    .action(async (module, { processes, concurrency, drain = false, timeout = 25_000, port, host }) => {
      const { work } = await import("../work/command.ts");
      const orders = { module, drain, timeout, measure: port !== undefined, options: given({ concurrency }) };
      await work(orders, processes, port === undefined ? undefined : { port, host });
    });

  program
    .command("dashboard")
    .description("serve the dashboard on this machine alone, until SIGTERM or SIGINT")
    .option("--port <port>", "the port on 127.0.0.1 (default: a free one)", integer(0, 65_535))
    .addOption(new Option("--token <token>", "16 characters or more (default: a random one)").env("SCALLION_TOKEN"))
    .option("--read-only", "let it change nothing")
    .action((flags) =>
      operate(async (operator) => {
        const interrupted = once(untilInterrupted(), "abort");
        const { serveDashboard } = await import("@scallion/dashboard");
        const { url, close } = await serveDashboard({ operator, ...flags });
        await show({ url }, () => [line("The dashboard is at ", url)]);
        await interrupted;
        await close();
      }),
    );
}
