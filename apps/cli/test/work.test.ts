import { fileURLToPath } from "node:url";
import { counts, eventually, range, until } from "@scallion/harness";
import { expect, test } from "vitest";
import { commandWith, fileWith, linesOf, Mail, setUp } from "./support.ts";

const fixture = (name) => fileURLToPath(new URL(`./fixtures/${name}`, import.meta.url));

function working(scallion, ...flags) {
  const started = scallion.start("work", fixture("app.ts"), "--json", ...flags);
  const events = (name, count = 1) =>
    eventually(() => {
      const found = linesOf(started.output.stdout).filter(({ event }) => event === name);
      expect(found, started.output.stderr).toHaveLength(count);
      return found;
    });
  /** The pid of the process whose handler waits for SIGUSR2. */
  const waiter = () => eventually(() => Number(/waiting in (\d+)/.exec(started.output.stderr)[1]));
  return { ...started, events, waiter };
}

test("processes run a TypeScript app, a dead one is replaced, and a signal lets running work finish", async () => {
  const { app, scallion } = await setUp();
  const { child, ended, events, waiter } = working(scallion, "--processes", "2", "--port", "0");
  const [[{ url }], [first]] = [await events("listening"), await events("ready", 2)];
  expect(url).toMatch("http://127.0.0.1:");

  process.kill(first.pid, "SIGKILL");
  expect(await events("died")).toMatchObject([{ slot: first.slot, cause: "The process ended with SIGKILL" }]);
  await events("ready", 3);
  await (await app.enqueue(Mail, "quick")).result();
  await eventually(async () => {
    expect(await (await fetch(`${url}/health`)).json()).toEqual({
      ok: true,
      processes: 2,
      problems: [],
      unhandled: [],
    });
    const metrics = await (await fetch(`${url}/metrics`)).text();
    expect(metrics).toMatch(/^scallion_attempts_total{kind="task",name="mail",outcome="completed",process="[12]"} 1$/m);
    expect(metrics).toMatch(/^scallion_items{kind="task",source="default",group="",status="completed"} 1$/m);
    expect(metrics).toMatch(/^scallion_restarts_total 1$/m);
  });

  const job = await app.enqueue(Mail, "told");
  const pid = await waiter();
  // As Ctrl-C does, which reaches the whole group.
  for (const each of [child.pid, pid]) process.kill(each, "SIGINT");
  await events("stopping");
  expect((await fetch(`${url}/health`)).status).toBe(503);
  process.kill(pid, "SIGUSR2");
  expect([await job.result(), (await ended).code]).toEqual([pid, 0]);
});

test("work that outlasts the timeout is handed back, and the exit code says so", async () => {
  const { app, scallion } = await setUp();
  const job = await app.enqueue(Mail, "told");
  const { child, ended, events, waiter } = working(scallion, "--timeout", "10ms");
  await waiter();
  child.kill("SIGTERM");
  expect([await events("stopped"), (await ended).code]).toMatchObject([[{ abandoned: [job.id] }], 1]);
  await until(job, "queued");
});

test.each([
  [["work", "app.ts", "--timeout", "30d"], "at most 24 days"],
  [["status", "--watch", "--interval", "0s"], "more than 0"],
])("%j is refused, since no timer could keep it", async (args, message) => {
  expect(await commandWith({}).run(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test("a second signal ends it at once", async () => {
  const { app, scallion } = await setUp();
  await app.enqueue(Mail, "told");
  const { child, ended, events, waiter } = working(scallion, "--timeout", "1h");
  await waiter();
  child.kill("SIGTERM");
  await events("stopping");
  child.kill("SIGTERM");
  expect((await ended).code).toBe(1);
});

test("no process outlives a supervisor that is killed", async () => {
  const { app, scallion } = await setUp();
  const { child, ended, events } = working(scallion);
  await events("ready");
  child.kill("SIGKILL");
  // They share its standard error, which ends only when they all have.
  await ended;
  expect(await app.queue.workers()).toEqual([]);
});

test("--drain works a JavaScript module's engines until nothing is due", async () => {
  const { app, scallion } = await setUp();
  await Promise.all([app.enqueueMany(Mail, range(50)), app.enqueue(Mail, 1, { delay: "1h" })]);
  expect(await scallion.text("work", fixture("engines.js"), "--drain")).toContain("found nothing more due");
  expect(await counts(app.queue)).toEqual({ completed: 50, scheduled: 1 });
});

test.each([
  ["export const shop = 1;", 2, "must export an app"],
  ["throw new Error('no settings');", 1, "no settings"],
])("the module %j ends it, with no restart", async (source, code, message) => {
  const { scallion } = await setUp();
  expect(await scallion.run("work", fileWith("app.ts", source))).toMatchObject({
    code,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});
