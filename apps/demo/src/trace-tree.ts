import type { ReadableSpan } from "@opentelemetry/sdk-trace-node";

const DETAILS = ["messaging.consumer.group.name", "scallion.outcome", "error.type"];

/** Draws a span and all below it. Each line ends with the start of its own trace id. */
export function drawTree(span: ReadableSpan, all: readonly ReadableSpan[], branch = "", stem = ""): string[] {
  const { traceId, spanId } = span.spanContext();
  const details = DETAILS.flatMap((name) => span.attributes[name] ?? []).join(", ");
  const children = all.filter((other) => other.parentSpanContext?.spanId === spanId);
  return [
    `${`${branch}${span.name}${details && ` (${details})`}`.padEnd(66)} ${traceId.slice(0, 8)}`,
    ...children.flatMap((child) =>
      child === children.at(-1)
        ? drawTree(child, all, `${stem}└─ `, `${stem}   `)
        : drawTree(child, all, `${stem}├─ `, `${stem}│  `),
    ),
  ];
}
