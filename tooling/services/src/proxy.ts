import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A loopback TCP proxy in front of one server, for tests of what a bad network does. */
export interface FaultyLink {
  /** The server's URL, by way of the proxy. */
  readonly url: string;
  /** Lets the next request that matches reach the server, then cuts the connection in place of its reply. */
  dropReplyTo(request: RegExp): Promise<void>;
  /** Closes every connection, and refuses new ones. */
  cut(): void;
  /** Keeps connections open, and passes nothing on. */
  stall(): void;
  restore(): void;
  close(): Promise<void>;
}

export async function startProxy(serverUrl: string): Promise<FaultyLink> {
  const url = new URL(serverUrl);
  const target = { host: url.hostname, port: Number(url.port || (url.protocol.startsWith("redis") ? 6379 : 5432)) };
  const sockets = new Set<Socket>();
  let state: "open" | "cut" | "stalled" = "open";
  let trap: { readonly request: RegExp; sprung(): void } | undefined;

  const server = createServer({ noDelay: true }, (client) => {
    if (state === "cut") return void client.destroy();
    const upstream = connect({ ...target, noDelay: true });
    let sprung: (() => void) | undefined;
    client.on("data", (chunk) => {
      if (trap?.request.test(chunk.toString("latin1"))) [sprung, trap] = [trap.sprung, undefined];
      upstream.write(chunk);
    });
    upstream.on("data", (chunk) => {
      if (!sprung) return void client.write(chunk);
      client.destroy();
      sprung();
    });
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      sockets.add(socket);
      socket.on("error", () => {});
      socket.on("close", () => {
        sockets.delete(socket);
        other.destroy();
      });
      if (state === "stalled") socket.pause();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url.host = `127.0.0.1:${(server.address() as AddressInfo).port}`;

  const become = (next: typeof state, action: "destroy" | "pause" | "resume") => () => {
    state = next;
    for (const socket of sockets) socket[action]();
  };
  const cut = become("cut", "destroy");
  return {
    url: url.href,
    dropReplyTo: (request) =>
      new Promise((sprung) => {
        trap = { request, sprung };
      }),
    cut,
    stall: become("stalled", "pause"),
    restore: become("open", "resume"),
    async close() {
      cut();
      await once(server.close(), "close");
    },
  };
}
