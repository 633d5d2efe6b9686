import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { parseOptions } from "@scallion/runtime";
import { UsageError } from "@scallion/sdk";
import { timingSafeEqual } from "hono/utils/buffer";
import { z } from "zod";
import { createDashboard, type DashboardOptions, sharedOptions } from "./dashboard.ts";
import type { Access } from "./guards.ts";

export interface ServeOptions extends Omit<DashboardOptions, "authorize" | "hosts"> {
  /** Default: any free one. */
  port?: number | undefined;
  /** Default: a new random one. */
  token?: string | undefined;
}

/** A dashboard that is listening. */
export interface DashboardServer extends AsyncDisposable {
  /** What to open. It carries the token after the `#`, which a browser never sends. */
  readonly url: string;
  /** Leaves the operator open. */
  close(): Promise<void>;
}

const HOST = "127.0.0.1";

const serveOptions = sharedOptions.extend({
  port: z.int().min(0).max(65_535).default(0),
  token: z
    .string()
    .min(16)
    .default(() => randomBytes(24).toString("base64url")),
});

/** Serves the dashboard on loopback, to whoever has its token. */
export async function serveDashboard(options: ServeOptions): Promise<DashboardServer> {
  const { port, token, ...shared } = parseOptions(serveOptions, options, "serveDashboard()");

  // The token is no cookie, which a browser would also hand to every other port of this machine.
  // So the page itself, which holds no data, loads without it.
  const authorize = async (request: Request): Promise<Access> =>
    request.method !== "POST" ||
    (await timingSafeEqual(encodeURIComponent(token), request.headers.get("scallion-token") ?? "")) ||
    new Response("The token is missing or wrong.", { status: 401, headers: { "www-authenticate": "Scallion" } });

  const handler = createDashboard({ ...shared, authorize });
  const server = createServer(getRequestListener(handler, { overrideGlobalObjects: false }));
  await once(server.listen(port, HOST), "listening").catch((error: Error) => {
    throw new UsageError(`Cannot serve the dashboard on port ${port}: ${error.message}`, { cause: error });
  });
  const close = async () => {
    if (!server.listening) return;
    server.close().closeAllConnections();
    await once(server, "close");
  };
  const url = `http://${HOST}:${(server.address() as AddressInfo).port}/#/enter?${new URLSearchParams({ token })}`;
  return { url, close, [Symbol.asyncDispose]: close };
}
