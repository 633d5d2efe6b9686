import { AsyncLocalStorage } from "node:async_hooks";
import { eventually, latch, recordingLogger } from "@scallion/harness";
import { BaseMiddleware, current, PermanentError, Retry, UsageError, ValidationError } from "@scallion/kernel";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { onEachEngine } from "./support.ts";

onEachEngine(({ driver, setUp }) => {
  describe("the chain", () => {
    test("runs the first middleware outermost, and a handler's own innermost", async () => {
      const order = [];
      const layer = (name) => async (_ctx, next) => {
        order.push(`>${name}`);
        await next();
        order.push(`<${name}`);
      };
      const it = setUp({ middleware: [layer("option")] });
      it.handle(() => void order.push("handler"), { middleware: [layer("own")] });
      it.engine.use(layer("late"));
      await it.run();
      expect(order).toEqual([">option", ">late", ">own", "handler", "<own", "<late", "<option"]);
    });

    test("gives one ctx, with the context and what next() added merged flat", async () => {
      const it = setUp({ context: { mailer: "smtp" } });
      const seen = [];
      it.engine
        .use((ctx, next) => seen.push(ctx) && next({ tenant: "acme" }))
        .use((ctx, next) => next({ ...ctx, user: "ada" }));
      it.handle((_input, ctx) => void seen.push(ctx, current()));
      const { id } = await it.run({ n: 1 });
      expect(new Set(seen).size).toBe(1);
      expect(seen[0]).toMatchObject({
        kind: driver.kind,
        id,
        name: "work",
        attempt: 1,
        input: { n: 1 },
        mailer: "smtp",
        tenant: "acme",
        user: "ada",
      });
      expect([seen[0].headers, seen[0].metadata, seen[0].locals, typeof seen[0].queue]).toEqual([
        {},
        undefined,
        {},
        "string",
      ]);
    });

    test("refuses to replace a built-in key, this engine's own included", async () => {
      const key = { queue: "id", workflow: "step", streams: "group" }[driver.name];
      expect(() => setUp({ context: { [key]: 1 } })).toThrow(`ctx.${key}`);
      const it = setUp();
      it.engine.use((_ctx, next) => next({ [key]: "other" }));
      it.handle(() => "ran", { attempts: 1 });
      await it.run();
      expect(it.stored[0].error).toBeInstanceOf(UsageError);
      expect(it.stored[0].error.message).toContain(`ctx.${key}`);
    });

    test("lets a middleware replace the logger", async () => {
      const [it, logger] = [setUp(), recordingLogger()];
      it.engine.use((_ctx, next) => next({ logger }));
      it.handle((_input, ctx) => ctx.logger.info("hello"));
      await it.run();
      expect(logger.lines).toMatchObject([{ message: "hello" }]);
    });

    test("applies a middleware that is added to a running worker, once it has started", async () => {
      const it = setUp();
      const order = [];
      const starting = latch();
      it.handle(() => void order.push("handler"));
      await it.engine.work();
      it.engine.use({
        start: () => starting.then(() => order.push("start")),
        onReceive: () => void order.push("receive"),
      });
      await it.send();
      starting.open();
      await it.untilStored(1);
      expect(order).toEqual(["start", "receive", "handler"]);
    });

    test("shows a value set around next() to the handler, and nothing of the starter or of another attempt", async () => {
      const [around, starter, leaky] = [new AsyncLocalStorage(), new AsyncLocalStorage(), new AsyncLocalStorage()];
      const it = setUp();
      const seen = [];
      it.engine.use((ctx, next) => {
        const inherited = leaky.getStore();
        leaky.enterWith(ctx.input);
        return around.run(ctx.input, () => next({ inherited }));
      });
      it.handle(async (input, ctx) => void seen.push([input, around.getStore(), starter.getStore(), ctx.inherited]));
      await it.sendMany([1, 2, 3]);
      await starter.run("starter", () => it.engine.drain({ concurrency: 1 }));
      expect(seen).toEqual([1, 2, 3].map((n) => [n, n, undefined, undefined]));
    });

    test("puts the ids and the metadata on each log line", async () => {
      const it = setUp();
      it.handle((_input, ctx) => ctx.logger.info({ extra: 1 }, "hello"));
      const { id } = await it.run(null, { metadata: { tenant: "acme" } });
      expect(it.lines.find(({ message }) => message === "hello").fields).toMatchObject({
        id,
        [driver.kind === "message" ? "stream" : driver.kind]: "work",
        attempt: 1,
        metadata: { tenant: "acme" },
        extra: 1,
      });
    });
  });

  describe("results", () => {
    test.each([
      ["what a middleware returns replaces the result", async (_ctx, next) => `${await next()}!`, "inner!"],
      ["a forgotten return keeps it", async (_ctx, next) => void (await next()), "inner"],
      ["an un-awaited next() is waited for", (_ctx, next) => void next(), "inner"],
      ["not calling next skips the handler", () => "cached", "cached"],
      ["null clears it", (_ctx, next) => next().then(() => null), driver.name === "streams" ? undefined : null],
    ])("%s", async (_title, middleware, expected) => {
      const it = setUp();
      it.engine.use(middleware);
      it.handle(() => new Promise((resolve) => setImmediate(resolve, "inner")));
      expect(await it.resultOf(await it.run())).toBe(expected);
      expect(it.outcomes()).toEqual(["completed"]);
    });

    test("a bare thenable from the handler is waited for, and its failure counts", async () => {
      const it = setUp();
      // biome-ignore lint/suspicious/noThenProperty: as a query builder has
      it.handle((input) => ({ then: (resolve, reject) => void setImmediate(input ? resolve : reject, input) }), {
        attempts: 1,
      });
      expect(await it.resultOf(await it.run("late"))).toBe("late");
      await it.run("");
      expect(it.outcomes()).toEqual(["completed", "failed"]);
    });

    test("are validated only after the whole chain, and a bad one is not retried", async () => {
      const it = setUp({ schemas: { output: z.string() } });
      it.engine.use(async (ctx, next) => (ctx.input === "mend" ? String(await next()) : next()));
      it.handle(() => 42, { backoff: 0 });
      expect(await it.resultOf(await it.run("mend"))).toBe("42");
      await it.run("leave");
      expect(it.outcomes()).toEqual(["completed", "failed"]);
      expect(it.stored[1].error).toBeInstanceOf(ValidationError);
    });

    test("the input is unvalidated in middleware, and parsed once", async () => {
      let parses = 0;
      const validate = async (text) => ++parses && { value: text.length };
      const it = setUp({ schemas: { input: { "~standard": { validate } } } });
      const seen = [];
      it.engine.use(async (ctx, next) => {
        seen.push(ctx.input, await ctx.parse(), await ctx.parse());
        return next();
      });
      it.handle((input, ctx) => void seen.push(input, ctx.input));
      await it.send("four");
      parses = 0;
      await it.engine.drain();
      expect([seen, parses]).toEqual([["four", 4, 4, 4, 4], 1]);
    });

    test("an input that fails its schema passes through the chain, and is not retried", async () => {
      const it = setUp({ schemas: { input: z.object({ to: z.email() }) } });
      await setUp({ place: it.place }).send({ to: "secret-not-an-address" }, { headers: { tenant: "acme" } });
      const tenants = [];
      it.engine.use((ctx, next) => tenants.push(ctx.headers.tenant) && next());
      it.handle(() => "ran", { backoff: 0 });
      await it.engine.drain();
      const [letter] = await it.engine.deadLetters.list();
      expect([tenants, it.outcomes()]).toEqual([["acme"], ["failed"]]);
      expect(letter.error.message).toMatch(/Invalid input of "work": to: /);
      expect(JSON.stringify([letter.error.stack, it.lines])).not.toContain("secret");
    });
  });

  describe("errors", () => {
    test("a middleware's throw is retried, reported, and dead-lettered at the end", async () => {
      const it = setUp();
      const failures = [];
      it.engine.onError(({ error, ctx, willRetry }) =>
        failures.push([error.message, ctx.attempt, ctx.outcome, willRetry]),
      );
      it.engine.use((ctx) => Promise.reject(new Error(`no ${ctx.attempt}`)));
      it.handle(() => "ran", { attempts: 3, backoff: 0 });
      const { id } = await it.run("input", { headers: { tenant: "acme" } });
      expect(failures).toEqual([1, 2, 3].map((n) => [`no ${n}`, n, "failed", n < 3]));
      expect(await it.engine.deadLetters.list()).toMatchObject([
        { id, name: "work", attempt: 3, input: "input", headers: { tenant: "acme" }, error: { message: "no 3" } },
      ]);
    });

    test("there are four attempts by default, and the default backoff waits", async () => {
      const quick = setUp();
      quick.handle(() => Promise.reject(new Error("no")), { backoff: 0 });
      await quick.run();
      expect(quick.outcomes()).toHaveLength(4);

      const patient = setUp();
      const times = [];
      patient.handle((_input, ctx) => {
        times.push(Date.now());
        if (ctx.attempt === 1) throw new Error("no");
      });
      await patient.send();
      await patient.engine.work();
      await patient.untilStored(2);
      expect(times[1] - times[0]).toBeGreaterThanOrEqual(990);
    });

    test("PermanentError skips the retries, and Retry picks the delay", async () => {
      const it = setUp();
      it.handle(
        (input, ctx) => {
          if (input === "permanent") throw new PermanentError("never");
          if (ctx.attempt === 1) throw new Retry({ delay: 0 });
        },
        { backoff: "1h" },
      );
      await it.run("permanent");
      await it.run("retry");
      expect(it.outcomes()).toEqual(["failed", "failed", "completed"]);
    });

    test("a backoff function is given the attempt and the error, and picks the delay", async () => {
      const it = setUp();
      const asked = [];
      const backoff = (attempt, error) => (asked.push([attempt, error.message]) < 2 ? 0 : "1h");
      it.handle((_input, ctx) => Promise.reject(new Error(`no ${ctx.attempt}`)), { backoff });
      await it.run();
      expect([asked, await it.open()]).toEqual([[1, 2].map((n) => [n, `no ${n}`]), 1]);
    });

    test("a backoff function that throws costs the work no retries", async () => {
      const it = setUp();
      it.handle(() => Promise.reject(new Error("no")), { backoff: () => JSON.parse("{") });
      await it.run();
      expect([await it.open(), await it.engine.deadLetters.list()]).toEqual([1, []]);
    });

    test("a failure behind an un-awaited next() is not lost", async () => {
      const it = setUp();
      it.engine.use(async (_ctx, next) => {
        next();
        await new Promise(setImmediate);
      });
      it.handle(() => Promise.reject(new PermanentError("dropped")));
      await it.run();
      expect(it.stored).toMatchObject([{ outcome: "failed", error: { message: "dropped" } }]);
    });
  });

  describe("plugins", () => {
    test("every hook runs in its place", async () => {
      const order = [];
      const plugin = (name) => ({
        attach: (engine) => order.push(`attach ${name} ${engine.kind}`),
        start: async () => order.push(`start ${name}`),
        onReceive: async () => order.push(`receive ${name}`),
        aroundSend: (_send, next) => order.push(`send ${name}`) && next(),
        aroundAttempt: (_ctx, next) => order.push(`attempt ${name}`) && next(),
        onError: async () => order.push(`error ${name}`),
        afterProcessed: async (ctx, error) => order.push(`after ${name} ${ctx.outcome} ${error.message}`),
        stop: async () => order.push(`stop ${name}`),
      });
      const it = setUp();
      it.engine.use(plugin("a"));
      it.handle(() => Promise.reject(new PermanentError("no")), { middleware: [plugin("b")] });
      await it.run();
      const both = (hook, rest = "") => [`${hook} a${rest}`, `${hook} b${rest}`];
      expect(order).toEqual([
        ...both("attach", ` ${driver.kind}`),
        "send a",
        ...["start", "receive", "attempt", "error"].flatMap((hook) => both(hook)),
        ...both("after", " failed no"),
        ...both("stop").reverse(),
      ]);
    });

    test("afterProcessed runs once the store has the outcome", async () => {
      const it = setUp();
      const open = [];
      it.engine.use({ afterProcessed: async () => open.push(await it.open()) });
      it.handle(() => {});
      await it.run();
      expect(open).toEqual([0]);
    });

    test("a bare thenable from a hook is waited for before the next hook", async () => {
      const it = setUp();
      const order = [];
      // biome-ignore lint/suspicious/noThenProperty: as a query builder has
      const slow = { then: (resolve) => void setImmediate(() => resolve(order.push("first"))) };
      it.engine.use({ afterProcessed: () => slow }).use({ afterProcessed: () => order.push("second") });
      it.handle(() => {});
      await it.run();
      expect(order).toEqual(["first", "second"]);
    });

    test("errors from onError and afterProcessed are logged and change nothing", async () => {
      const it = setUp();
      it.engine.onError(() => JSON.parse("{")).use({ afterProcessed: () => Promise.reject(new Error("hook")) });
      it.handle((_input, ctx) => (ctx.attempt === 1 ? Promise.reject(new Error("no")) : "done"), { backoff: 0 });
      expect(await it.resultOf(await it.run())).toBe("done");
      expect(it.lines.filter(({ message }) => /hook threw/.test(message))).toHaveLength(3);
    });

    test("a BaseMiddleware passes through what it does not override, and knows its engine", async () => {
      class Shout extends BaseMiddleware {
        async aroundAttempt(ctx, next) {
          return `${await super.aroundAttempt(ctx, next)}!`;
        }
      }
      const [it, shout] = [setUp(), new Shout()];
      expect(() => it.engine.use(Shout)).toThrow("new Shout()");
      it.engine.use(shout);
      it.handle(() => "hey");
      expect(await it.resultOf(await it.run())).toBe("hey!");
      expect(shout.engine).toBe(it.engine);
    });

    test("a plugin that two engines share starts and stops once", async () => {
      const calls = [];
      const plugin = { start: () => calls.push("start"), stop: () => calls.push("stop") };
      const [first, second] = await Promise.all([setUp(), setUp()].map((it) => it.engine.use(plugin).work()));
      await first.stop();
      expect(calls).toEqual(["start"]);
      await second.stop();
      expect(calls).toEqual(["start", "stop"]);
    });

    test("a start hook that throws fails work(), and stops the plugins before it", async () => {
      const it = setUp();
      const calls = [];
      it.engine.use({ stop: () => calls.push("stop") }).use({ start: () => Promise.reject(new Error("no database")) });
      await expect(it.engine.work()).rejects.toThrow("no database");
      expect(calls).toEqual(["stop"]);
      await eventually(async () => expect((await it.engine.health()).workers).toBe(0));
    });
  });
});
