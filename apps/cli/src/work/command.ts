import type { AddressInfo } from "node:net";
import { given } from "../arguments.ts";
import { program } from "../program.ts";
import { line, show } from "../terminal/output.ts";
import { style, type Text } from "../terminal/text.ts";
import { span } from "../views/words.ts";
import type { Orders } from "./messages.ts";
import { type Address, serveProbe } from "./probe.ts";
import { type ProcessEvent, Supervisor } from "./supervisor.ts";

function describe(event: ProcessEvent): Text {
  if (event.event === "died") return style("red", `died, and starts again in ${span(event.restartIn)}: ${event.cause}`);
  if (event.event !== "stopped") return event.event === "ready" ? "is working" : "found nothing more due";
  return ["stopped", event.abandoned.length > 0 && [", and handed back ", event.abandoned.length, " unfinished"]];
}

export async function work(orders: Orders, processes: number, address: Address | undefined): Promise<void> {
  const { redis, postgres, prefix, schema, json } = program.opts();
  const settings = given({
    REDIS_URL: redis,
    DATABASE_URL: postgres,
    SCALLION_PREFIX: prefix,
    SCALLION_SCHEMA: schema,
  });
  const supervisor = new Supervisor(orders, processes, {
    env: { ...process.env, ...settings },
    stdout: json ? process.stderr : process.stdout,
    onEvent: (event) =>
      void show(event, (shown) => [line(`Process ${shown.slot} (pid ${shown.pid}) `, describe(shown))]),
  });
  const server = address && (await serveProbe(supervisor, address));
  if (server) {
    const { address, family, port } = server.address() as AddressInfo;
    const url = `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
    await show({ event: "listening", url }, () => [line(`Serving ${url}/health and ${url}/metrics`)]);
  }

  const onSignal = () => {
    if (supervisor.stopping) return supervisor.kill();
    supervisor.stop();
    void show({ event: "stopping" }, () => [line(`Stopping within ${span(orders.timeout)}. Signal again to stop now`)]);
  };
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, onSignal);
  await supervisor.run().finally(() => server?.close().closeAllConnections());
}
