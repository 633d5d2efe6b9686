// Generated workflows, interrupted at generated points, must come out as they do when left alone.
import { addresses, eventually, faultyLink, seeded } from "@scallion/harness";
import fc from "fast-check";
import { expect, test } from "vitest";
import { PermanentError } from "../dist/index.js";
import { Child, Flow, setUp } from "./support.ts";

const { node } = fc.letrec((tie) => ({
  node: fc.oneof(
    { maxDepth: 3, depthSize: "small" },
    {
      weight: 4,
      arbitrary: fc.record({ op: fc.constant("step"), delay: fc.nat(8), failures: fc.nat(1), undo: fc.boolean() }),
    },
    fc.record({ op: fc.constant("caught") }),
    fc.record({ op: fc.constant("sleep"), delay: fc.nat(15) }),
    fc.record({ op: fc.constant("child"), body: tie("node") }),
    {
      weight: 3,
      arbitrary: fc.record({
        op: fc.constantFrom("all", "sequence"),
        parts: fc.array(tie("node"), { minLength: 2, maxLength: 3 }),
      }),
    },
  ),
}));
const programs = fc.array(fc.record({ body: node, fails: fc.boolean() }), { minLength: 8, maxLength: 8 });

/** Effects honour idempotency keys, as a bank would. */
function interpreter(onEffect) {
  const [keys, books] = [new Set(), new Map()];
  const effect = (ctx, what, { idempotencyKey }) => {
    if (!keys.has(idempotencyKey)) books.set(ctx.metadata, [...(books.get(ctx.metadata) ?? []), what]);
    keys.add(idempotencyKey);
    onEffect();
  };
  async function evaluate(part, path, ctx) {
    const step = async (attempt) => {
      await new Promise((resolve) => setTimeout(resolve, part.delay));
      if (attempt.attempt <= part.failures) throw new Error("again");
      effect(ctx, `do ${path}`, attempt);
      return path;
    };
    if (part.op === "step")
      return ctx.step(path, step, {
        backoff: 1,
        undo: part.undo ? (result, attempt) => effect(ctx, `undo ${result}`, attempt) : undefined,
      });
    if (part.op === "caught")
      return ctx.step(path, () => Promise.reject(new PermanentError(path))).catch((error) => `caught ${error.message}`);
    if (part.op === "sleep") return ctx.sleep(path, part.delay);
    if (part.op === "child") return ctx.invokeAndWait(path, Child, { body: part.body, path });
    if (part.op === "all") return Promise.all(part.parts.map((each, n) => evaluate(each, `${path}|${n}`, ctx)));
    const results = [];
    for (const [n, each] of part.parts.entries()) results.push(await evaluate(each, `${path}.${n}`, ctx));
    return results;
  }
  async function handler({ body, path = "", fails }, ctx) {
    const result = await evaluate(body, `${path}/`, ctx);
    if (fails) throw new PermanentError(JSON.stringify(result));
    return result;
  }
  return { handler, books };
}

/** After each of so many effects, `faults` says what befalls the worker. */
async function play(sample, faults) {
  const [link, { workflows, twin }] = [await faultyLink(addresses.postgres), setUp()];
  const engine = twin({ postgres: link.url });
  let [effects, worker] = [0, undefined];
  // A start fails if its first call shares the connection that is cut.
  const start = () => eventually(() => engine.work());
  const FAULTS = {
    stop: () => {
      worker = worker.then((running) => running.stop({ timeout: 0 })).then(start);
    },
    "lose a checkpoint's reply": () => link.dropReplyTo(/"marks"/),
    "lose a settlement's reply": () => link.dropReplyTo(/"settlements":\[\{/),
    "lose a start's reply": () => link.dropReplyTo(/"child"/),
  };
  const { handler, books } = interpreter(() => FAULTS[faults[effects++]]?.());
  const runs = await workflows.startMany(
    sample.map((input, n) => ({ workflow: Flow, input, options: { metadata: n } })),
  );
  worker = engine.handle(Flow, handler).handle(Child, handler).work();
  const endings = await Promise.all(runs.map((run) => run.result().catch((error) => `failed with ${error.message}`)));
  await worker;
  await Promise.all([engine.close(), workflows.close()]);
  return { endings, books: sample.map((_, n) => books.get(n) ?? []) };
}

/** Whether the program always does one step before another: they part ways at a sequence, not at parallel branches. */
function precedes(first, second) {
  const fork = [...first].findIndex((character, index) => character !== second[index]);
  return first[fork - 1] === "." && first[fork] < second[fork];
}

test("results, effects and undos are the same however a run is interrupted", { timeout: 120_000 }, async () => {
  const fault = fc.constantFrom(
    "stop",
    "stop",
    "lose a checkpoint's reply",
    "lose a settlement's reply",
    "lose a start's reply",
    "none",
    "none",
  );
  const property = fc.asyncProperty(
    programs,
    fc.array(fault, { minLength: 30, maxLength: 60 }),
    async (sample, faults) => {
      const [calm, rough] = [await play(sample, []), await play(sample, faults)];
      expect(rough.endings).toEqual(calm.endings);
      expect(rough.books.map((book) => book.toSorted())).toEqual(calm.books.map((book) => book.toSorted()));
      for (const book of rough.books) {
        const undone = book.filter((what) => what.startsWith("undo")).map((what) => what.slice(5));
        expect(undone.filter((path, n) => undone.slice(n + 1).some((later) => precedes(path, later)))).toEqual([]);
      }
    },
  );
  await fc.assert(property, { ...seeded(8), endOnFailure: true });
});
