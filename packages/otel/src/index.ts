import {
  context,
  diag,
  type MeterProvider,
  propagation,
  ROOT_CONTEXT,
  type Span,
  type TextMapGetter,
  type TextMapPropagator,
  type TracerProvider,
  trace,
} from "@opentelemetry/api";
import { type Ctx, type Headers, type Plugin, UsageError } from "@scallion/kernel";
import * as conventions from "./conventions.ts";
import { Meters } from "./metrics.ts";
import { Overlay } from "./overlay.ts";
import { attemptSpans, batchSpans, type Ending, type SpanType, sendSpans, stepSpans } from "./spans.ts";

export interface OtelOptions {
  /** By default, the global one. */
  tracerProvider?: TracerProvider;
  /** By default, the global one. */
  meterProvider?: MeterProvider;
  /** By default, the global one. */
  propagator?: Pick<TextMapPropagator, "inject" | "extract">;
}

const ROOT = Overlay.over(ROOT_CONTEXT);

const textHeaders: TextMapGetter<Headers> = {
  keys: (headers) => Object.keys(headers),
  get: (headers, key) => (typeof headers[key] === "string" ? headers[key] : undefined),
};

const setHeader = {
  set(headers: Headers, key: string, value: string) {
    headers[key] = value;
  },
};

/** Traces and measures sends, attempts, steps and batches, so that one request is one trace across all engines. */
export function otel(options: OtelOptions = {}): Plugin {
  const { tracerProvider = trace.getTracerProvider(), meterProvider, propagator = propagation, ...unknown } = options;
  for (const key of Object.keys(unknown))
    throw new UsageError(`Invalid options for otel(): Unrecognized key: "${key}"`);
  const tracer = guarded(() => tracerProvider.getTracer(conventions.SCOPE));
  const meters = new Meters(meterProvider);
  const senderOf = (headers: Headers) => propagator.extract(ROOT, headers, textHeaders);

  const [attempts, batches] = [attemptSpans(senderOf), batchSpans(senderOf)];

  function traced<Subject, T>(type: SpanType<Subject>, subject: Subject, work: () => Promise<T>): Promise<T> {
    let recorded: Span | undefined;
    const inside = guarded(() => {
      const [{ name, attributes }, parent] = [type.describe(subject), type.parentOf(subject)];
      const links = type.linksOf?.(subject, parent);
      const span = tracer?.startSpan(name, { kind: type.kind, attributes, root: links !== undefined, links }, parent);
      if (span?.isRecording()) recorded = span;
      if (type.detailsOf) recorded?.setAttributes(type.detailsOf(subject));
      return span && trace.setSpan(Overlay.over(parent), span);
    });
    const working = inside ? context.with(inside, work) : work();
    const span = recorded;
    if (!span) return working;
    const end = (ending: Ending) => {
      guarded(() => type.report(span, ending, subject));
      guarded(() => span.end());
    };
    return working.then(
      (value) => {
        end({ value });
        return value;
      },
      (error) => {
        end({ error });
        throw error;
      },
    );
  }

  return {
    name: "otel",
    attach: (engine) => meters.attach(engine),
    start: () => guarded(() => meters.setObserving(true)),
    stop: () => guarded(() => meters.setObserving(false)),
    aroundSend: (send, next) =>
      traced(sendSpans, send, () => {
        guarded(() => propagator.inject(context.active(), send.headers, setHeader));
        return measured(() => meters.beginSend(send), next);
      }),
    aroundAttempt: (ctx, next) => traced(attempts, ctx, () => measured(() => meters.beginProcess(ctx), next, ctx)),
    aroundStep: (step, next) => traced(stepSpans, step, next),
    aroundBatch: (batch, next) => traced(batches, batch, () => measured(() => meters.beginProcess(batch), next)),
  };
}

/** With a `ctx`, its outcome says whether there was an error: an abort other than a timeout is none. */
function measured<T>(
  begin: () => ((errorType: string | undefined) => void) | undefined,
  work: () => Promise<T>,
  ctx?: Ctx,
): Promise<T> {
  const end = guarded(begin);
  if (!end) return work();
  const tell = (thrown: string | undefined) => {
    const outcome = ctx?.outcome ?? "failed";
    guarded(() => end(outcome === "timed-out" ? "TimeoutError" : outcome === "failed" ? thrown : undefined));
  };
  const working = work();
  working.then(
    () => tell(undefined),
    (error) => tell(error instanceof Error ? error.name : "_OTHER"),
  );
  return working;
}

/** A tracer's fault never fails work. */
function guarded<T>(fn: () => T): T | undefined {
  try {
    return fn();
  } catch (error) {
    diag.error("Scallion could not trace", error);
    return undefined;
  }
}
