import { once } from "node:events";
import { get } from "node:http";
import { createDashboard, serveDashboard } from "@scallion/dashboard";
import { UsageError } from "@scallion/sdk";
import { describe, expect, test, vi } from "vitest";
import { changes } from "../dist/calls.js";
import { Mail, redisWorld, served } from "./support.ts";

const post = (base, call, args = [], headers = {}) =>
  new Request(`${base}?call=${call}`, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: typeof args === "string" ? args : JSON.stringify(args),
  });

const HERE = "http://localhost:3000/admin/jobs";

describe("served", () => {
  test("gives no data and makes no change without its token", async () => {
    const { app, operator } = redisWorld();
    const job = await app.enqueue(Mail, {});
    const { origin, token } = await served({ operator });
    expect(origin).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    for (const wrong of [{}, ...["", token.slice(1), `${token}x`].map((each) => ({ "scallion-token": each }))]) {
      expect((await fetch(post(origin, "overview", [], wrong))).status).toBe(401);
      expect((await fetch(post(origin, "cancel", [job.id], wrong))).status).toBe(401);
    }
    for (const method of ["GET", "HEAD", "PUT", "OPTIONS"]) {
      const response = await fetch(`${origin}?call=list`, { method });
      expect(await response.text()).not.toContain(job.id);
      expect(response.headers.has("access-control-allow-origin")).toBe(false);
    }
    expect(await job.status()).toBe("queued");
    expect(await (await fetch(post(origin, "cancel", [job.id], { "scallion-token": token }))).json()).toBe(true);
    expect((await served({ operator })).token).not.toBe(token);
  });

  test("answers to no name but those of loopback", async () => {
    const { origin } = await served({ operator: redisWorld().operator });
    const statusFor = async (host) =>
      (await once(get(origin, { headers: { host } }), "response"))[0].resume().statusCode;
    expect(await statusFor("localhost:1234")).toBe(200);
    for (const host of ["rebound.test", "localhost.rebound.test", "127.0.0.1.rebound.test:80"])
      expect(await statusFor(host)).toBe(403);
  });

  test("refuses a short token, another interface and a port that is taken", async () => {
    const { operator } = redisWorld();
    await expect(serveDashboard({ operator, token: "short" })).rejects.toThrow(/token/);
    await expect(serveDashboard({ operator, host: "0.0.0.0" })).rejects.toThrow(UsageError);
    const port = Number(new URL((await served({ operator })).origin).port);
    await expect(serveDashboard({ operator, port })).rejects.toMatchObject({
      name: "UsageError",
      message: expect.stringContaining("EADDRINUSE"),
    });
  });
});

describe("mounted", () => {
  test("needs authorize, and lets in only what it plainly allows", async () => {
    const { operator } = redisWorld();
    expect(() => createDashboard({ operator })).toThrow(/authorize/);
    const statuses = async (authorize) => {
      const handler = createDashboard({ operator, authorize });
      const requests = [new Request(HERE), new Request(`${HERE}?file=licenses.txt`), post(HERE, "session")];
      return Promise.all(requests.map(async (request) => (await handler(request)).status));
    };
    expect(await statuses(async () => true)).toEqual([200, 200, 200]);
    for (const answer of [false, undefined, "yes", 1, { user: "ada" }])
      expect(await statuses(async () => answer)).toEqual([403, 403, 403]);
    expect(await statuses(() => Response.redirect("http://localhost:3000/login"))).toEqual([302, 302, 302]);

    using logged = vi.spyOn(console, "error").mockReturnValue();
    expect(await statuses(() => Promise.reject(new Error("no session store")))).toEqual([500, 500, 500]);
    expect(logged).toHaveBeenCalled();
  });

  test("answers to the hosts that it was given", async () => {
    const { operator } = redisWorld();
    const handler = createDashboard({ operator, authorize: () => true, hosts: ["Admin.Shop.test"] });
    expect((await handler(new Request("https://admin.shop.test/jobs"))).status).toBe(200);
    expect(await (await handler(new Request("https://shop.test/jobs"))).text()).toMatch(/"shop.test".*hosts/);
    // Behind a proxy that rewrites the host.
    expect((await handler(post(HERE, "session", [], { origin: "http://admin.shop.test" }))).status).toBe(200);
    expect(() => createDashboard({ operator, authorize: () => true, hosts: ["https://shop.test"] })).toThrow(/scheme/);
  });

  test.each([
    [{ "sec-fetch-site": "cross-site" }, 403],
    [{ "sec-fetch-site": "same-site" }, 403],
    [{ origin: "http://localhost:3001" }, 403],
    [{ origin: "null" }, 403],
    [{ "content-type": "text/plain" }, 415],
    [{ origin: "http://localhost:3000" }, 200],
  ])("answers a call with %o by %i", async (headers, status) => {
    const { app, operator } = redisWorld();
    const job = await app.enqueue(Mail, {});
    const handler = createDashboard({ operator, authorize: () => true });
    expect((await handler(post(HERE, "cancel", [job.id], headers))).status).toBe(status);
    expect(await job.status()).toBe(status === 200 ? "cancelled" : "queued");
  });

  test.each([{ authorize: () => "read" }, { authorize: () => true, readOnly: true }])(
    "refuses every change when read-only",
    async (options) => {
      const { app, operator } = redisWorld();
      const job = await app.enqueue(Mail, {});
      const handler = createDashboard({ operator, ...options });
      for (const call of Object.keys(changes(operator)))
        expect(await (await handler(post(HERE, call, [job.id]))).text()).toBe("This dashboard is read-only.");
      expect(await (await handler(post(HERE, "inspect", [job.id]))).json()).toMatchObject({ status: "queued" });
    },
  );

  test("names what is wrong with a bad call", async () => {
    const handler = createDashboard({ operator: redisWorld().operator, authorize: () => true });
    for (const [call, args, status, text] of [
      ["purge", [], 404, /no such call/],
      ["constructor", [], 404, /no such call/],
      ["list", "{", 400, /JSON list/],
      ["list", [{ status: "lost" }], 400, /status/],
      ["delete", [], 400, /expected object/],
      ["inspect", ["nobody"], 404, /nobody/],
    ]) {
      const response = await handler(post(HERE, call, args));
      expect([call, response.status, await response.text()]).toEqual([call, status, expect.stringMatching(text)]);
    }
    expect((await handler(new Request(`${HERE}?file=../package.json`))).status).toBe(404);
  });

  test("sends only the start of each input in a list", async () => {
    const { app, operator } = redisWorld();
    await app.enqueue(Mail, { text: "x".repeat(1_000_000) });
    const handler = createDashboard({ operator, authorize: () => true });
    const reply = await (await handler(post(HERE, "list", [{}]))).text();
    expect(reply).toContain("xxx");
    expect(reply.length).toBeLessThan(2000);
  });
});
