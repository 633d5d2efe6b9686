// The port that orchestrators and Prometheus ask.
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { UsageError } from "@scallion/sdk";
import { toJson } from "@scallion/sdk/operator";
import { AggregatorRegistry, Counter, Gauge, Registry } from "prom-client";
import type { Supervisor } from "./supervisor.ts";

export interface Address {
  readonly port: number;
  readonly host: string;
}

type Reply = [status: number, type: string, body: string];

async function health(supervisor: Supervisor): Promise<Reply> {
  const { ready, slots, stopping } = supervisor;
  const reports = (await Promise.all(ready.map((slot) => supervisor.ask(slot, "health")))).flat();
  const problems = [
    ...(stopping ? ["Stopping"] : []),
    ...(ready.length < slots ? [`${slots - ready.length} of ${slots} processes are not running`] : []),
    ...reports.flatMap((report) => report?.problems ?? "A process did not answer"),
  ];
  const unhandled = [...new Set(reports.flatMap((report) => report?.unhandled ?? []))];
  const ok = problems.length === 0;
  const body = toJson({ ok, processes: ready.length, problems: [...new Set(problems)], unhandled });
  return [ok ? 200 : 503, "application/json", JSON.stringify(body)];
}

async function metrics(supervisor: Supervisor): Promise<Reply> {
  const { ready, restarts } = supervisor;
  const own = new Registry();
  new Gauge({ name: "scallion_processes", help: "Worker processes that are running", registers: [own] }).set(
    ready.length,
  );
  new Counter({ name: "scallion_restarts_total", help: "Worker processes that died", registers: [own] }).inc(restarts);
  const parts = await Promise.all([
    own.getMetricsAsJSON(),
    ...ready.map((slot) => supervisor.ask(slot, "metrics")),
    ...ready.slice(0, 1).map((slot) => supervisor.ask(slot, "backlog")),
  ]);
  return [200, own.contentType, await AggregatorRegistry.aggregate(parts.map((part) => part ?? [])).metrics()];
}

const failed = (error: Error): Reply => [500, "text/plain", `${toJson(error.message)}\n`];

const ROUTES = new Map([
  ["/health", health],
  ["/metrics", metrics],
]);

export async function serveProbe(supervisor: Supervisor, { port, host }: Address): Promise<Server> {
  const server = createServer(async (request, response) => {
    const route = ROUTES.get(request.url?.split("?")[0] ?? "");
    const [status, type, body] = (await route?.(supervisor).catch(failed)) ?? [
      404,
      "text/plain",
      "There are /health and /metrics\n",
    ];
    response.writeHead(status, { "content-type": type, "x-content-type-options": "nosniff" }).end(body);
  });
  await once(server.listen(port, host), "listening").catch((error: Error) => {
    throw new UsageError(`Cannot serve on port ${port}: ${error.message}`);
  });
  return server;
}
