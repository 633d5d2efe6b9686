import { context, propagation, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { forever, latch, seeded } from "@scallion/harness";
import { carry, giveHeaders, requestHeaders, requestId, takeHeaders } from "@scallion/headers";
import { otel } from "@scallion/otel";
import fc from "fast-check";
import { expect, test } from "vitest";
import { onEachEngine } from "./support.ts";

new NodeTracerProvider().register();

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

function metered() {
  const reader = new Reader();
  const plugin = otel({ meterProvider: new MeterProvider({ readers: [reader] }) });
  const read = async () => {
    const all = (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    return Object.fromEntries(all.map(({ descriptor, dataPoints }) => [descriptor.name, dataPoints]));
  };
  return { middleware: [plugin], read };
}

onEachEngine(({ driver, setUp }) => {
  test("sends and attempts are counted and timed, with no label that grows with the work", async () => {
    const { middleware, read } = metered();
    const it = setUp({ middleware });
    it.handle((_input, ctx) => (ctx.attempt === 1 ? Promise.reject(new RangeError("no")) : undefined), { backoff: 0 });
    await it.sendMany([1, 2]);
    await it.engine.drain();
    const seen = await read();
    const common = {
      "messaging.system": "scallion",
      "messaging.destination.name": "work",
      "scallion.kind": driver.kind,
    };
    expect(seen).toMatchObject({
      "messaging.client.sent.messages": [{ value: 2, attributes: { ...common, "messaging.operation.name": "send" } }],
      "messaging.client.operation.duration": [{ value: { count: 2 } }],
      "messaging.client.consumed.messages": [{ value: 4, attributes: common }],
      "messaging.process.duration": [
        { value: { count: 2 }, attributes: { "error.type": "RangeError" } },
        { value: { count: 2 } },
      ],
      "scallion.wait.duration": [{ value: { count: 2 } }],
    });
  });

  test("while a worker runs, gauges tell how much is waiting", async () => {
    const { middleware, read } = metered();
    const [it, started] = [setUp({ middleware }), latch()];
    it.handle(() => started.open() || forever());
    await it.sendMany([1, 2, 3]);
    await it.engine.work({ concurrency: 1 });
    await started;
    const seen = await read();
    const depth = (status) =>
      seen["scallion.depth"].find(({ attributes }) => attributes["scallion.status"] === status).value;
    if (driver.kind !== "message") expect([depth("running"), depth("queued")]).toEqual([1, 2]);
    else
      expect([depth("pending"), seen["scallion.lag"][0].value, seen["scallion.oldest_age"][0].value < 60]).toEqual([
        1,
        2,
        true,
      ]);
  });

  test("the context of a handler takes values as OpenTelemetry's own does", async () => {
    const [it, given] = [setUp({ middleware: [otel()] }), []];
    it.handle(() => void given.push(context.active()));
    await it.send();
    await it.engine.drain();
    const keys = [Symbol("a"), Symbol("b"), Symbol("c")];
    const changes = fc.array(fc.tuple(fc.constantFrom("setValue", "deleteValue"), fc.constantFrom(...keys), fc.nat()));
    const versionsOf = (first, all) => {
      const versions = [first];
      for (const [change, key, value] of all) versions.push(versions.at(-1)[change](key, value));
      return versions;
    };
    const valuesIn = (version) => keys.map((key) => version.getValue(key));
    expect(trace.getSpan(given[0])).toBeDefined();
    const property = fc.property(changes, (all) => {
      const versions = versionsOf(given[0], all);
      expect(versions.map(valuesIn)).toEqual(versionsOf(ROOT_CONTEXT, all).map(valuesIn));
      expect(trace.getSpan(versions.at(-1))).toBe(trace.getSpan(given[0]));
      expect(trace.getSpan(trace.deleteSpan(versions.at(-1)))).toBeUndefined();
    });
    fc.assert(property, seeded(100));
  });

  test("baggage reaches the handler", async () => {
    const [it, seen] = [setUp({ middleware: [otel()] }), []];
    it.handle(() => void seen.push(propagation.getActiveBaggage()?.getEntry("plan")?.value));
    await context.with(
      propagation.setBaggage(context.active(), propagation.createBaggage({ plan: { value: "gold" } })),
      () => it.send(),
    );
    await it.run();
    expect(seen.sort()).toEqual(["gold", undefined]);
  });

  test("a request's id and trace headers reach the handler, and what is not fit to be one does not", async () => {
    const [it, seen] = [setUp({ middleware: [carry(requestHeaders)] }), {}];
    const traceparent = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`;
    it.handle((input) => void Object.assign(seen, { [input]: [requestId(), giveHeaders()] }));
    await takeHeaders(new Headers({ "X-Request-Id": "req-1", traceparent }), () => it.send("fetch"));
    await takeHeaders({ "x-request-id": "forged\nline", traceparent: "junk", tracestate: "a=b" }, () =>
      it.send("node"),
    );
    await it.engine.drain();
    const fresh = expect.stringMatching(/^[\da-f-]{36}$/);
    expect(seen).toEqual({
      fetch: ["req-1", { "x-request-id": "req-1", traceparent }],
      node: [fresh, { "x-request-id": fresh }],
    });
  });
});
