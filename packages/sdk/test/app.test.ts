import { fork } from "node:child_process";
import { once } from "node:events";
import { eventually, forever, latch } from "@scallion/harness";
import { memoryQueue } from "@scallion/queue/memory";
import {
  createApp,
  defineEvent,
  defineStream,
  defineTask,
  defineWorkflow,
  UsageError,
  ValidationError,
} from "@scallion/sdk";
import { createOperator } from "@scallion/sdk/operator";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { setUp } from "./support.ts";

const [Mail, Checkout, Orders] = [defineTask("mail"), defineWorkflow("checkout"), defineStream("orders")];

/** Gives each engine this one handler. */
const handleAll = (app, handler) =>
  app.handle(Mail, handler).handle(Checkout, handler).subscribe(Orders, handler, { group: "all" });
const sendAll = (client, options) =>
  Promise.all([
    client.enqueue(Mail, 1, options),
    client.start(Checkout, 1, options),
    client.publish(Orders, 1, options),
  ]);

test("one use, context and metadata schema serve all engines, and a plugin starts and stops once", async () => {
  const { app } = setUp({ context: { region: "eu" }, metadata: z.object({ tenant: z.string() }) });
  const [seen, life] = [[], []];
  app.use({ start: () => life.push("start"), stop: () => life.push("stop") });
  app.use((ctx, next) => next({ tenant: ctx.metadata.tenant }));
  handleAll(app, (_input, ctx) => void seen.push(`${ctx.kind} ${ctx.tenant} ${ctx.region}`));
  await sendAll(app, { metadata: { tenant: "acme" } });
  await expect(app.publish(Orders, 1, { metadata: { tenant: 7 } })).rejects.toThrow(ValidationError);
  await app.drain();
  expect(seen.sort()).toEqual(["message acme eu", "task acme eu", "workflow acme eu"]);
  expect(life).toEqual(["start", "stop"]);
});

test("drain follows work from engine to engine, and metadata goes with it", async () => {
  const { app } = setUp();
  const seen = [];
  app
    .subscribe(Orders, (left, ctx) => seen.push(ctx.metadata) && left > 0 && app.start(Checkout, left), { group: "a" })
    .handle(Checkout, (left, ctx) => ctx.step("mail", async () => (await app.enqueue(Mail, left)).result()))
    .handle(Mail, (left) => app.publish(Orders, left - 1));
  await app.publish(Orders, 5, { metadata: "acme" });
  await app.drain();
  expect(seen).toEqual(Array(6).fill("acme"));
  expect(await app.workflows.stats()).toMatchObject({ completed: 5 });
});

test("a scoped client adds its headers and metadata to every kind of send, beneath the call's own", async () => {
  const { app } = setUp();
  const sent = [];
  app.onEnqueue(({ headers, metadata }) => void sent.push({ ...headers, metadata }));
  const acme = app.with({ metadata: "acme", headers: { a: 1, b: 1 } }).with({ headers: { b: 2 } });
  await sendAll(acme);
  await acme.enqueueMany(Mail, [1]);
  await acme.startMany(Checkout, [1]);
  await acme.publishMany([{ stream: Orders, body: 1 }]);
  await acme.emit(defineEvent("paid"), 1, { metadata: undefined });
  expect(sent.splice(0)).toEqual(Array(7).fill({ a: 1, b: 2, metadata: "acme" }));

  const own = { metadata: "globex", headers: { a: 3 } };
  await sendAll(acme, own);
  await acme.enqueueMany([{ task: Mail, input: 1, options: own }]);
  await acme.startMany([{ workflow: Checkout, input: 1, options: own }]);
  await acme.publishMany([{ stream: Orders, body: 1, options: own }]);
  expect(sent.splice(0)).toEqual(Array(6).fill({ a: 3, b: 2, metadata: "globex" }));

  await app.enqueue(Mail, 1);
  expect(sent).toEqual([{ metadata: undefined }]);
  await expect(acme.enqueue(Mail, 1, { headers: "text" })).rejects.toThrow(/headers/);
  expect(() => app.with({ tenant: "acme" })).toThrow(/tenant/);
});

test("a handler that finishes during close can still send to every engine", async () => {
  const { app, place } = setUp();
  const [started, finish] = [latch(), latch()];
  await app.handle(Mail, () => started.open() || finish.then(() => sendAll(app)).then(() => "sent")).work();
  const { id } = await app.enqueue(Mail, 1);
  await started;
  const closed = app.close();
  const { app: later } = setUp({}, place);
  await eventually(async () => expect(await later.workflows.workers()).toEqual([]));
  finish.open();
  expect([await closed, await later.queue.job(id).result()]).toEqual([{ abandoned: [] }, "sent"]);
  await expect(app.start(Checkout, 1)).rejects.toThrow(/closed/);
});

test("close names what each engine abandoned, once", async () => {
  const { app } = setUp();
  let running = 0;
  await handleAll(app, () => ++running && forever()).work();
  const ids = (await sendAll(app)).map(({ id }) => id);
  await eventually(() => expect(running).toBe(3));
  expect([...(await app.close({ timeout: 10 })).abandoned].sort()).toEqual(ids.sort());
});

test("a handler added after work() runs, and only an app with no handler at all is warned about", async () => {
  const { app, lines } = setUp();
  await app.handle(Mail, () => {}).work();
  app.handle(Checkout, () => "late");
  expect([await (await app.start(Checkout, 1)).result(), lines]).toEqual(["late", []]);
  const empty = setUp();
  await empty.app.drain();
  expect(empty.lines).toMatchObject([{ message: "drain() was called before any handler was registered" }]);
});

test("health names the engine that is down, and work() then leaves no worker running", async () => {
  const { app } = setUp({ postgres: "postgres://127.0.0.1:1/none", deadline: 200 });
  await expect(handleAll(app, () => {}).work()).rejects.toThrow(/127\.0\.0\.1:1/);
  expect(await app.health()).toMatchObject({
    ok: false,
    workers: 0,
    problems: [expect.stringMatching(/^workflows: /)],
  });
  const { app: sound } = setUp();
  await handleAll(sound, () => {}).work();
  expect(await sound.health()).toEqual({ ok: true, problems: [], workers: 1, unhandled: [] });
});

test("an engine without a server is a clear error, and the others work", async () => {
  const { app } = setUp({ postgres: undefined, schema: undefined, queue: { name: "mail" } });
  expect(() => app.handle(Checkout, () => {})).toThrow("no workflows, because createApp() was given no postgres");
  await expect(app.start(Checkout, 1)).rejects.toThrow(UsageError);
  const job = await app.handle(Mail, (_input, ctx) => ctx.queue).enqueue(Mail, 1);
  await app.drain();
  expect([await job.result(), (await app.health()).ok]).toEqual(["mail", true]);
  expect(() => setUp({ redis: undefined, prefix: undefined }).app.broker).toThrow(/given no redis/);
  expect(() => app.handle(Orders, () => {})).toThrow(/subscribe/);
});

test.each([
  [{}, /redis, postgres or both/],
  [{ redis: "redis://x", postgress: "postgres://x" }, /postgress/],
  [{ redis: "redis://x", workflows: {} }, /workflows.*needs the option postgres/],
  [{ redis: "redis://x", queue: { logger: console } }, /logger.*one level up/],
  [{ redis: "redis://x", broker: { retension: "1d" } }, /createApp\(\), in its broker: .*retension/],
  [{ redis: "redis://x", queue: { name: 1 } }, /createApp\(\), in its queue: name/],
  [{ redis: 6379 }, /createApp\(\), in its queue: redis/],
  [{ postgres: "postgres://x", schema: 1 }, /createApp\(\), in its workflows: schema/],
  [{ store: { queue: memoryQueue() }, workflows: { migrat: false } }, /workflows.*needs the option postgres/],
])("createApp(%j) is refused", (options, message) => {
  expect(() => createApp(options)).toThrow(message);
});

test("an option that is passed on to an engine is refused in the name of the call that took it", () => {
  const { app } = setUp();
  const slip = { group: "checkout", atempts: 1 };
  expect(() => createOperator({ redis: 6379 })).toThrow("Invalid options for createOperator(): redis");
  expect(() => app.startFrom(Orders, Checkout, slip)).toThrow(/for startFrom\(\): .*atempts/);
  expect(() => app.signalFrom(Orders, Checkout, "paid", { ...slip, run: String })).toThrow(/signalFrom\(\): .*atempts/);
});

test("run() ends when the app is closed, and leaves no signal handler", async () => {
  const { app } = setUp();
  const before = process.listenerCount("SIGTERM");
  const running = app.handle(Mail, () => "sent").run();
  await (await app.enqueue(Mail, 1)).result();
  await app.close();
  expect([await running, process.listenerCount("SIGTERM")]).toEqual([{ abandoned: [] }, before]);
});

async function runningJob() {
  const { app, place } = setUp();
  const child = fork(new URL("./running-app.js", import.meta.url), [JSON.stringify(place)], { execArgv: [] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [job] = await Promise.all([app.enqueue(Mail, 1), once(child, "message")]);
  const untilStopping = () => eventually(async () => expect(await app.workflows.workers()).toEqual([]));
  return { job, child, untilStopping, exited: once(child, "exit") };
}

test.each(["SIGTERM", "SIGINT"])("on %s, run() lets work finish and the process ends by itself", async (signal) => {
  const { job, child, untilStopping, exited } = await runningJob();
  child.kill(signal);
  await untilStopping();
  child.send("finished");
  expect([await exited, await job.result()]).toEqual([[0, null], "finished"]);
});

test("a second signal ends the process at once", async () => {
  const { child, untilStopping, exited } = await runningJob();
  child.kill("SIGINT");
  await untilStopping();
  child.kill("SIGINT");
  expect(await exited).toEqual([null, "SIGINT"]);
});

test("afterSend hears of each send that succeeded, and cannot fail one", async () => {
  const { app, lines } = setUp();
  const heard = [];
  app.use({ afterSend: () => Promise.reject(new Error("late")) }).use({ afterSend: (_send, id) => heard.push(id) });
  const sent = await sendAll(app);
  await expect(app.enqueue(Mail, () => {})).rejects.toThrow();
  expect(heard.sort()).toEqual(sent.map(({ id }) => id).sort());
  expect(lines.filter(({ message }) => message === "An afterSend hook threw")).toHaveLength(3);
});

test("the usual mistakes name their cure", async () => {
  const { app, lines } = setUp();
  expect(() => app.handle(Mail, () => {}, { retries: 3 })).toThrow(/"retries"\. The options are attempts, /);
  await expect(app.enqueue(Checkout, 1)).rejects.toThrow('defineTask(), and got the workflow "checkout"');
  app.handle(Checkout, (slip, ctx) => (slip === "step" ? ctx.step(() => 1) : ctx.sleep("1s")));
  const [step, sleep] = await app.startMany(Checkout, ["step", "sleep"]);
  const failure = step.result().catch((error) => error.message);
  await eventually(() =>
    expect(lines.map(({ message }) => message).join()).toMatch(/no worker is running\. Call work/),
  );
  await app.drain();
  expect(await failure).toMatch("takes a name first");
  await expect(sleep.result()).rejects.toThrow("takes a name and a duration");
});
