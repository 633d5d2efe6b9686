import { AsyncLocalStorage } from "node:async_hooks";
import { carry } from "@scallion/headers";
import { PermanentError, UsageError, ValidationError } from "@scallion/kernel";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { onEachEngine } from "./support.ts";

const awkward = () => ({
  date: new Date(1e12),
  nothing: undefined,
  numbers: [Number.NaN, -0, Number.POSITIVE_INFINITY, 2 ** 53 - 1, 10n ** 30n],
  map: new Map([[1, new Set(["a"])]]),
  bytes: [Buffer.from([0, 255]), Buffer.alloc(0), new Uint8Array([1, 2])],
  text: "nul \0, lone \ud800, quote \" ', emoji 🧅, \\u0000",
  empty: [[], {}, ""],
});

onEachEngine(({ driver, setUp }) => {
  describe("send hooks", () => {
    test("see the send, may change it, and get its id", async () => {
      const it = setUp();
      const seen = [];
      it.engine
        .use({ aroundSend: async (send, next) => void seen.push([send.kind, send.name, await next()]) })
        .onEnqueue(async (send) => {
          send.headers.tenant = "acme";
          send.input = `${send.input}!`;
        });
      it.handle((input, ctx) => void seen.push([input, ctx.headers]));
      const headers = { own: 1 };
      const { id } = await it.run("hey", { headers });
      expect(seen).toEqual([
        [driver.kind, "work", id],
        ["hey!", { own: 1, tenant: "acme" }],
      ]);
      expect(headers).toEqual({ own: 1 });
    });

    test("run before validation", async () => {
      const it = setUp({ schemas: { input: z.number() } });
      await expect(it.send("1")).rejects.toThrow(ValidationError);
      it.engine.onEnqueue((send) => {
        send.input = Number(send.input);
      });
      await it.send("1");
      expect(await it.open()).toBe(1);
    });

    test("run concurrently in a bulk call, in the caller's context, and the order is kept", async () => {
      const it = setUp();
      const caller = new AsyncLocalStorage();
      const [waiting, handled] = [[], []];
      it.engine.onEnqueue(async (send) => {
        send.headers.caller = caller.getStore();
        // Nobody goes on until all are here, and then the last goes first.
        await new Promise((resolve) => waiting.unshift(resolve) === 3 && waiting.map((go) => go()));
      });
      it.handle((input, ctx) => void handled.push([input, ctx.headers.caller]));
      await caller.run("me", () => it.sendMany([1, 2, 3]));
      await it.engine.drain({ concurrency: 1 });
      expect(handled).toEqual([1, 2, 3].map((n) => [n, "me"]));
    });

    test.each([
      ["a hook throws", (send, next) => (send.input === 2 ? Promise.reject(new Error("refused")) : next()), "refused"],
      ["a hook never calls next", (send, next) => (send.input === 2 ? "an id" : next()), "without calling next()"],
      [
        "a hook hides an invalid input",
        (send, next) => Object.assign(send, { input: send.input === 2 || 1 }) && next().catch(() => {}),
        "Invalid input",
      ],
    ])("nothing of a bulk call is sent if %s", async (_title, aroundSend, message) => {
      const it = setUp({ schemas: { input: z.number() } });
      it.engine.use({ aroundSend });
      await expect(it.sendMany([1, 2, 3])).rejects.toThrow(message);
      expect(await it.open()).toBe(0);
    });

    test("an empty bulk call is fine", async () => {
      expect(await setUp().sendMany([])).toEqual([]);
    });
  });

  describe("metadata and headers", () => {
    test("metadata is checked at the sender and inherited by a handler's sends; headers are not", async () => {
      const it = setUp({ metadata: z.object({ tenant: z.string() }) });
      await expect(it.send("x", { metadata: { tenant: 7 } })).rejects.toThrow("Invalid metadata: tenant");
      const seen = [];
      it.handle(async (input, ctx) => {
        seen.push([input, ctx.metadata, ctx.headers]);
        if (input === "first") await it.send("second");
      });
      await it.run("first", { metadata: { tenant: "acme" }, headers: { private: true } });
      expect(seen).toEqual([
        ["first", { tenant: "acme" }, { private: true }],
        ["second", { tenant: "acme" }, {}],
      ]);
    });

    test("carry takes a storage's value to the handler, on through its sends, and to no other work", async () => {
      const requestId = new AsyncLocalStorage();
      const it = setUp({ middleware: [carry({ requestId })] });
      const seen = {};
      it.handle(async (input) => {
        seen[input] = requestId.getStore();
        if (input === "first") await it.send("second");
      });
      await requestId.run({ at: new Date(0) }, () =>
        Promise.all([it.send("first"), it.send("own", { headers: { requestId: "mine" } })]),
      );
      await it.run("bare");
      expect(seen).toEqual({ first: { at: new Date(0) }, second: { at: new Date(0) }, own: "mine", bare: undefined });
    });
  });

  describe("values", () => {
    test("survive as input, header, metadata and result, through a retry, a dead letter and a replay", async () => {
      const it = setUp();
      const seen = [];
      let sends = 0;
      it.engine.onEnqueue((send) => send.name === "work" && sends++);
      it.handle(
        (input, ctx) => {
          if (seen.push([ctx.attempt, input, ctx.headers, ctx.metadata]) < 3) throw new Error("no");
          return input;
        },
        { attempts: 2, backoff: 0 },
      );
      const headers = { ...awkward(), data: "a header named like a field" };
      const sent = await it.run(awkward(), { headers, metadata: awkward() });
      const [letter] = await it.engine.deadLetters.list();
      expect([letter.input, letter.headers, letter.metadata]).toStrictEqual([awkward(), headers, awkward()]);
      expect(await it.engine.deadLetters.replay(sent.id)).toBe(1);
      await it.engine.drain();
      expect(seen).toStrictEqual([1, 2, 1].map((attempt) => [attempt, awkward(), headers, awkward()]));
      expect(await it.resultOf(sent)).toStrictEqual(awkward());
      expect([sends, it.stored.at(-1).id]).toEqual([1, sent.id]);
    });

    test("a __proto__ key stays a key", async () => {
      const it = setUp();
      it.handle((input) => input);
      const result = await it.resultOf(await it.run(JSON.parse('{"__proto__":{"admin":true}}')));
      expect([Object.keys(result), result.admin]).toEqual([["__proto__"], undefined]);
    });

    test("an error keeps its name, message, code, cause and stack", async () => {
      const it = setUp();
      const error = Object.assign(new PermanentError("declined \0", { cause: new TypeError("inner", { cause: 7n }) }), {
        name: "CardError",
        code: "E42",
      });
      it.handle(() => Promise.reject(error));
      await it.run();
      const [{ error: stored }] = await it.engine.deadLetters.list();
      expect(stored).toBeInstanceOf(PermanentError);
      expect(stored.cause).toBeInstanceOf(TypeError);
      expect([stored.name, stored.message, stored.code, stored.stack, stored.cause.cause]).toEqual([
        "CardError",
        error.message,
        "E42",
        error.stack,
        7n,
      ]);
    });

    test("the codec is replaceable, whatever text it writes", async () => {
      const codec = {
        encode: (value) => `\0\ud800${JSON.stringify(value)}`,
        decode: (text) => ({ decoded: JSON.parse(text.slice(2)) }),
      };
      const it = setUp({ codec });
      it.handle((input) => input);
      expect(await it.resultOf(await it.run(1))).toEqual({ decoded: { decoded: 1 } });
    });

    test("a body that cannot be decoded is dead-lettered at once", async () => {
      const it = setUp({ codec: { encode: JSON.stringify, decode: () => JSON.parse("secret") } });
      it.handle(() => "ran", { backoff: 0 });
      await it.run("x");
      expect(it.stored).toMatchObject([
        { outcome: "failed", error: { message: 'Cannot decode the input of "work" (SyntaxError)' } },
      ]);
    });

    test("headers reach onReceive and middleware although the body cannot be decoded", async () => {
      const decode = (text) => (text === '"body"' ? JSON.parse("{") : JSON.parse(text));
      const it = setUp({ codec: { encode: JSON.stringify, decode } });
      const seen = [];
      it.engine
        .use({ onReceive: (ctx) => seen.push(ctx.headers) })
        .use((ctx, next) => seen.push(ctx.headers) && next());
      it.handle(() => seen.push("handler"));
      await it.run("body", { headers: { tenant: 7 } });
      expect([seen, it.outcomes()]).toEqual([[{ tenant: 7 }, { tenant: 7 }], ["failed"]]);
    });

    test("payloads near the limit pass, in more bytes than one reply holds", async () => {
      const it = setUp();
      const lengths = [];
      it.handle((input) => void lengths.push(input.length));
      await it.sendMany([1, 2, 3, 4].map((n) => "x".repeat(8_000_000 + n)));
      await it.engine.drain({ concurrency: 10 });
      expect(lengths.sort()).toEqual([8_000_001, 8_000_002, 8_000_003, 8_000_004]);
    });
  });

  describe("mistakes", () => {
    const circular = { next: {} };
    circular.next.back = circular;

    test.each([
      ["a function", { a: [{ f() {} }] }, {}, /Cannot store the input of "work": .*function.* at \.a\[0\]\.f/],
      ["a class instance", { when: new (class Money {})() }, {}, /at \.when/],
      ["a cycle", circular, {}, /circular or nested deeper than 256 .*at \.next\.back/],
      ["a large payload", "x".repeat(8 * 1024 * 1024), {}, /8388608 bytes \(limits\.payload\)/],
      ["large headers", 1, { headers: { big: "x".repeat(65_536) } }, /65536 bytes \(limits\.headers\)/],
      ["a long id", 1, { id: "é".repeat(257) }, /512 bytes \(limits\.name\)/],
      ["an unknown option", 1, { dealy: 5 }, /Unrecognized key: "dealy"/],
    ])("%s is refused at the sender, and its batch-mates are not", async (_title, input, options, message) => {
      const it = setUp();
      const [bad, good] = await Promise.allSettled([it.send(input, options), it.send("good")]);
      expect([bad.reason?.message, good.status, await it.open()]).toEqual([
        expect.stringMatching(message),
        "fulfilled",
        1,
      ]);
    });

    test("each limit can be set, and the payload's holds for a result too", async () => {
      const it = setUp({ limits: { payload: 100, nesting: 3, headers: 100, name: 30 } });
      await expect(it.send("x".repeat(100))).rejects.toThrow("100 bytes (limits.payload)");
      await expect(it.send([[[[]]]])).rejects.toThrow("3 levels (limits.nesting)");
      await expect(it.send(1, { headers: { big: "x".repeat(100) } })).rejects.toThrow("100 bytes (limits.headers)");
      await expect(it.send(1, { id: "x".repeat(31) })).rejects.toThrow("30 bytes (limits.name)");
      it.handle(() => "x".repeat(100));
      await it.run([[[]]]);
      expect(await it.engine.deadLetters.list()).toMatchObject([
        { attempt: 1, error: { message: expect.stringContaining("100 bytes (limits.payload)") } },
      ]);
    });

    test("bad options and a second handler throw at the call", async () => {
      expect(() => setUp({ contxt: {} })).toThrow('Unrecognized key: "contxt"');
      expect(() => setUp({ place: { url: "localhost", namespace: "x" } })).toThrow(
        /expected a (redis|postgres):\/\/ URL/,
      );
      const it = setUp();
      expect(() => it.engine.use({ aroundAtempt() {} })).toThrow(UsageError);
      expect(() => it.handle(() => {}, { timeout: "5 seconds" })).toThrow(
        /timeout: expected milliseconds or a duration/,
      );
      expect(() => it.handle(() => {}, { attempts: 0 })).toThrow(/attempts/);
      it.handle(() => {});
      expect(() => it.handle(() => {})).toThrow(/already/);
      await expect(it.engine.work({ concurrency: 0 })).rejects.toThrow(/concurrency/);
    });
  });

  describe("dead letters", () => {
    test("are listed oldest first, across pages, and replayed or deleted by id, ids or filter", async () => {
      const it = setUp();
      let mended = false;
      it.handle(() => (mended ? undefined : Promise.reject(new PermanentError("no"))));
      const ids = (await it.sendMany(Array.from({ length: 620 }, (_, n) => n))).map(({ id }) => id);
      await it.engine.drain({ concurrency: 50 });
      const { deadLetters } = it.engine;
      const letters = await deadLetters.list();
      expect(letters.map(({ id }) => id).sort()).toEqual(ids.toSorted());
      expect(await deadLetters.list({ limit: 2 })).toEqual(letters.slice(0, 2));
      expect(await deadLetters.list({ name: "other" })).toEqual([]);
      await expect(deadLetters.delete()).rejects.toThrow("{} picks all");
      await expect(deadLetters.delete({ name: undefined })).rejects.toThrow(UsageError);

      mended = true;
      expect([
        await deadLetters.delete(ids[0]),
        await deadLetters.delete(ids[0]),
        await deadLetters.delete([]),
      ]).toEqual([1, 0, 0]);
      expect(await deadLetters.delete(ids.slice(0, 3))).toBe(2);
      expect(await deadLetters.replay({ name: "work" })).toBe(617);
      await it.engine.drain({ concurrency: 50 });
      expect(it.outcomes().filter((outcome) => outcome === "completed")).toHaveLength(617);
      expect([await deadLetters.list(), await it.open()]).toEqual([[], 0]);
    });
  });
});
