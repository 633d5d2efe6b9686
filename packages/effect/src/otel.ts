import { isSpanContextValid, TraceFlags, trace } from "@opentelemetry/api";
import { Layer, Tracer } from "effect";
import { ActiveSpan } from "./attempt.ts";

/** Makes the spans of `Effect.withSpan` children of the attempt's or the step's, whichever tracer Effect has. */
export const tracing: Layer.Layer<never> = Layer.succeed(ActiveSpan, () => {
  const active = trace.getActiveSpan()?.spanContext();
  if (!active || !isSpanContextValid(active)) return undefined;
  return Tracer.externalSpan({
    traceId: active.traceId,
    spanId: active.spanId,
    sampled: (active.traceFlags & TraceFlags.SAMPLED) !== 0,
  });
});
