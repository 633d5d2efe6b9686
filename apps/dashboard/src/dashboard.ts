// The whole dashboard lives at one URL, so it works wherever it is mounted: the page is GET, its files are
// GET ?file=name, its calls are POST ?call=name, and its views are after the #.
import { parseOptions, withMethods } from "@scallion/runtime";
import type { Operator } from "@scallion/sdk/operator";
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { getMimeType } from "hono/utils/mime";
import { z } from "zod";
import { answerCalls } from "./answer.ts";
import { files } from "./files.generated.ts";
import { type Access, authorized, knownHosts, ownContentOnly, sameOrigin, type Visitor } from "./guards.ts";

export interface DashboardOptions {
  /** From `createOperator()`. The dashboard never closes it. */
  operator: Operator;
  /** Asked about every request. */
  authorize(request: Request): Access | Promise<Access>;
  /** The host names that it is reached by, besides those of loopback. */
  hosts?: readonly string[] | undefined;
  /** Refuses every change, whoever asks. */
  readOnly?: boolean | undefined;
}

/** Room for an edited input of the default payload limit, however it is escaped. */
const LARGEST_CALL = 64 * 2 ** 20;

export const sharedOptions = z.strictObject({
  operator: withMethods<Operator>("an operator from createOperator()", "overview", "inspect"),
  readOnly: z.boolean().default(false),
});

const dashboardOptions = sharedOptions.extend({
  authorize: z.custom<DashboardOptions["authorize"]>(
    (value) => typeof value === "function",
    "expected a function that says whether a request may use the dashboard",
  ),
  hosts: z.array(z.hostname("expected a host name, with no scheme, port or path").toLowerCase()).default([]),
});

/** A fetch handler, for any path of your own server. */
export function createDashboard(options: DashboardOptions): (request: Request) => Promise<Response> {
  const { operator, authorize, hosts, readOnly } = parseOptions(dashboardOptions, options, "createDashboard()");
  const app = new Hono<Visitor>()
    .use(ownContentOnly, knownHosts(hosts), authorized(authorize, readOnly))
    .get("*", sendFile)
    .post("*", sameOrigin(hosts), bodyLimit({ maxSize: LARGEST_CALL }), answerCalls(operator));
  return async (request) => app.fetch(request);
}

function sendFile(c: Context): Response {
  const name = c.req.query("file") ?? "index.html";
  const base64 = files.get(name);
  if (base64 === undefined) throw new HTTPException(404, { message: "The dashboard has no such file." });
  return c.body(Buffer.from(base64, "base64"), 200, {
    "content-type": getMimeType(name) ?? "text/plain",
    // What the page loads has a hash in its name.
    "cache-control": name === "index.html" ? "no-store" : "private, max-age=31536000",
  });
}
