import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { eventually, forever } from "@scallion/harness";
import { otel } from "@scallion/otel";
import { defineEvent } from "@scallion/workflow";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { benchFor, onEachEngine } from "./support.ts";
import { onJobsAndRuns } from "./work.ts";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
beforeEach(() => exporter.reset());

const traced = { middleware: [otel()] };
const spans = (name) => exporter.getFinishedSpans().filter((span) => name === undefined || span.name === name);
const idOf = (span) => span.spanContext().spanId;
const traceIds = () => new Set(spans().map((span) => span.spanContext().traceId));

onEachEngine(({ driver, setUp }) => {
  test("each attempt is a child of the send, is active in the handler, and tells its outcome", async () => {
    const it = setUp(traced);
    const active = [];
    it.handle(
      (_input, ctx) =>
        active.push(idOf(trace.getActiveSpan())) &&
        (ctx.attempt === 1 ? Promise.reject(new RangeError("no")) : undefined),
      { backoff: 0 },
    );
    const { id } = await it.run("a secret payload");

    const [[send], attempts] = [spans("send work"), spans("process work")];
    const common = { "messaging.system": "scallion", "messaging.destination.name": "work", "messaging.message.id": id };
    expect(send).toMatchObject({
      kind: SpanKind.PRODUCER,
      attributes: { ...common, "messaging.operation.type": "send" },
    });
    const attempt = (attributes, code) => ({
      kind: SpanKind.CONSUMER,
      parentSpanContext: { spanId: idOf(send) },
      status: { code },
      attributes: {
        ...common,
        ...attributes,
        ...(driver.kind === "message" && { "messaging.consumer.group.name": "workers" }),
      },
    });
    expect(attempts).toMatchObject([
      attempt(
        { "scallion.attempt": 1, "scallion.outcome": "failed", "error.type": "RangeError" },
        SpanStatusCode.ERROR,
      ),
      attempt({ "scallion.attempt": 2, "scallion.outcome": "completed" }, SpanStatusCode.UNSET),
    ]);
    expect(attempts.map(idOf)).toEqual(active);
    expect(JSON.stringify(spans().map(({ attributes, events }) => [attributes, events]))).not.toContain("secret");
  });

  test("a timeout is an error", async () => {
    const it = setUp(traced);
    it.handle(forever, { timeout: 10, attempts: 1 });
    await it.run();
    expect(spans("process work")).toMatchObject([
      { attributes: { "scallion.outcome": "timed-out", "error.type": "TimeoutError" } },
    ]);
  });

  test.each(["onStart", "onEnd"])("a tracer that throws in %s fails no work", async (hook) => {
    const fault = vi.fn(() => {
      throw new Error("the tracer is broken");
    });
    const tracerProvider = new NodeTracerProvider({ spanProcessors: [{ onStart() {}, onEnd() {}, [hook]: fault }] });
    const it = setUp({ middleware: [otel({ tracerProvider })] });
    it.handle(() => "done");
    expect(await it.resultOf(await it.run())).toBe("done");
    expect(fault).toHaveBeenCalled();
  });
});

test("one request is one trace across all engines", async () => {
  const [workflow, queue, streams] = ["workflow", "queue", "streams"].map((name) => benchFor(name).setUp(traced));
  workflow.handle((_input, ctx) => ctx.step("enqueue", async () => void (await queue.send())));
  queue.handle(async () => void (await streams.send()));
  streams.handle(() => "published on");
  await workflow.run();
  await queue.engine.drain();
  await streams.engine.drain();

  const ancestry = (span) =>
    span ? [...ancestry(spans().find((other) => idOf(other) === span.parentSpanContext?.spanId)), span.name] : [];
  const hop = ["send work", "process work"];
  expect(ancestry(spans("send results")[0])).toEqual([...hop, "step enqueue", ...hop, ...hop, "send results"]);
  expect(traceIds().size).toBe(1);
});

onJobsAndRuns(({ setUp, Work }) => {
  test("a batch starts a new trace, with a link to the send of each item", async () => {
    const { engine } = setUp(traced);
    await engine.sendMany(Work, [1, 2]);
    await engine.handleBatch(Work, () => {}, { size: 2, wait: "1h" }).work();
    await eventually(() => expect(spans("process work")).toHaveLength(1));
    const [batch] = spans("process work");
    expect([batch.parentSpanContext, batch.attributes["messaging.batch.message_count"]]).toEqual([undefined, 2]);
    expect(batch.links.map(({ context }) => context.spanId).sort()).toEqual(spans("send work").map(idOf).sort());
  });

  test("each tick of a schedule starts a trace of its own", async () => {
    const { engine } = setUp(traced);
    await trace.getTracer("test").startActiveSpan("deploy", async () => {
      await engine.schedule("often", Work, { every: 100 });
      await engine.handle(Work, () => {}).work();
    });
    await eventually(() => expect(spans("send work").length).toBeGreaterThanOrEqual(2));
    expect(spans("send work").slice(0, 2)).toMatchObject(
      Array(2).fill({ parentSpanContext: undefined, attributes: { "scallion.schedule": "often" } }),
    );
  });
});

describe("a run that suspends", () => {
  async function suspend() {
    const it = benchFor("workflow").setUp(traced);
    const Go = defineEvent("go");
    it.handle((_input, ctx) => ctx.step("once", () => 1).then(() => ctx.waitForEvent("go", Go)));
    await it.run();
    return () => it.engine.emit(Go, {}).then(() => it.engine.drain());
  }

  test("shows no error, and no span for a step that is replayed", async () => {
    await (await suspend())();
    const [first, second] = spans("process work");
    expect([first, second].map(({ attributes }) => attributes["scallion.outcome"])).toEqual(["suspended", "completed"]);
    expect(second.parentSpanContext.spanId).toBe(first.parentSpanContext.spanId);
    expect([spans("step once").length, spans().filter(({ status }) => status.code === SpanStatusCode.ERROR)]).toEqual([
      1,
      [],
    ]);
  });

  test("starts a new trace, with a link, when it resumes after more than an hour", async () => {
    const resume = await suspend();
    vi.setSystemTime(Date.now() + 2 * 3_600_000);
    onTestFinished(() => vi.useRealTimers());
    await resume();
    const [[send], [, resumed]] = [spans("send work"), spans("process work")];
    expect([resumed.parentSpanContext, resumed.links]).toMatchObject([
      undefined,
      [{ context: { spanId: idOf(send) } }],
    ]);
  });
});
