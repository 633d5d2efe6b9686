import {
  type Context,
  context,
  diag,
  type Link,
  type MeterProvider,
  propagation,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type TextMapGetter,
  type TextMapPropagator,
  type TracerProvider,
  trace,
} from "@opentelemetry/api";
import { type Ctx, type Headers, type Plugin, UsageError } from "@scallion/kernel";
import * as conventions from "./conventions.ts";
import { Meters } from "./metrics.ts";

export interface OtelOptions {
  /** By default, the global one. */
  tracerProvider?: TracerProvider;
  /** By default, the global one. */
  meterProvider?: MeterProvider;
  /** By default, the global one. */
  propagator?: Pick<TextMapPropagator, "inject" | "extract">;
}

interface Placement extends conventions.Description {
  readonly kind: SpanKind;
  readonly parent: Context;
  /** Set to start a new trace, linked to these. */
  readonly linkedTo?: readonly Context[] | undefined;
}

/** A trace that stays open for longer than this is of no use in most backends. */
const LONGEST_TRACE = 3_600_000;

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
  const senderOf = (headers: Headers) => propagator.extract(ROOT_CONTEXT, headers, textHeaders);

  /** Runs `work` in a span. `report` says how it ended, given what it returned or threw. */
  function traced<T>(
    place: () => Placement,
    work: () => Promise<T>,
    report: (span: Span, ending: Ending<T>) => void = reportThrow,
  ): Promise<T> {
    const started = guarded(() => {
      const { name, attributes, kind, parent, linkedTo } = place();
      const span = tracer?.startSpan(
        name,
        { kind, attributes, root: linkedTo !== undefined, links: linksTo(linkedTo) },
        parent,
      );
      return span && { span, active: trace.setSpan(parent, span) };
    });
    if (!started) return work();
    const end = (ending: Ending<T>) => {
      guarded(() => report(started.span, ending));
      guarded(() => started.span.end());
    };
    return context.with(started.active, work).then(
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
      traced(
        () => ({
          ...conventions.describeSend(send),
          kind: SpanKind.PRODUCER,
          parent: context.active(),
          linkedTo: send.schedule === undefined ? undefined : [],
        }),
        () => {
          guarded(() => propagator.inject(context.active(), send.headers, setHeader));
          return measured(() => meters.beginSend(send), next);
        },
        (span, ending) =>
          "value" in ending ? span.setAttributes(conventions.messageId(ending.value)) : reportThrow(span, ending),
      ),

    aroundAttempt: (ctx, next) =>
      traced(
        () => {
          const parent = senderOf(ctx.headers);
          return {
            ...conventions.describeAttempt(ctx),
            kind: SpanKind.CONSUMER,
            parent,
            linkedTo: isLateResume(ctx) ? [parent] : undefined,
          };
        },
        () =>
          measured(
            () => meters.beginProcess(ctx),
            () => next(),
            ctx,
          ),
        (span, ending) => {
          span.setAttributes(conventions.outcome(ctx.outcome));
          // On workflows a timeout resolves `next()`, so its error is on the signal. Other aborts are no errors.
          if (ctx.outcome === "timed-out") reportThrow(span, { error: ctx.signal.reason });
          else if (ctx.outcome === "failed") reportThrow(span, ending);
        },
      ),

    aroundStep: (step, next) =>
      traced(() => ({ ...conventions.describeStep(step), kind: SpanKind.INTERNAL, parent: context.active() }), next),

    aroundBatch: (batch, next) =>
      traced(
        () => ({
          ...conventions.describeBatch(batch),
          kind: SpanKind.CONSUMER,
          parent: ROOT_CONTEXT,
          linkedTo: batch.items.map((item) => senderOf(item.headers)),
        }),
        () => measured(() => meters.beginProcess(batch), next),
      ),
  };
}

type Ending<T> = { readonly value: T } | { readonly error: unknown };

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

function reportThrow(span: Span, ending: Ending<unknown>): void {
  if (!("error" in ending)) return;
  const error = ending.error instanceof Error ? ending.error : undefined;
  span.setAttributes(conventions.errorType(error?.name ?? "_OTHER"));
  span.setStatus({ code: SpanStatusCode.ERROR, ...(error && { message: error.message }) });
  if (error) span.recordException(error);
}

function isLateResume(ctx: Ctx & { resumed?: boolean; createdAt?: Date }): boolean {
  return ctx.kind === "workflow" && ctx.resumed === true && Date.now() - Number(ctx.createdAt) > LONGEST_TRACE;
}

function linksTo(contexts: readonly Context[] = []): Link[] {
  return contexts.flatMap((linked) => {
    const spanContext = trace.getSpanContext(linked);
    return spanContext ? [{ context: spanContext }] : [];
  });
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
