// Every name that Scallion gives to OpenTelemetry. The messaging conventions are not yet stable, so they all live here.
import type { Attributes } from "@opentelemetry/api";
import type { Batch, Ctx, Outcome, Send, StepInfo } from "@scallion/kernel";

export const TRACER = "@scallion/otel";

export interface Description {
  readonly name: string;
  readonly attributes: Attributes;
}

function operation(type: "send" | "process", destination: string, kind: string): Description {
  return {
    name: `${type} ${destination}`,
    attributes: {
      "messaging.system": "scallion",
      "messaging.operation.name": type,
      "messaging.operation.type": type,
      "messaging.destination.name": destination,
      "scallion.kind": kind,
    },
  };
}

export const messageId = (id: string): Attributes => ({ "messaging.message.id": id });
export const errorType = (type: string): Attributes => ({ "error.type": type });
export const outcome = (value: Outcome | undefined): Attributes => ({ "scallion.outcome": value });

export function describeSend(send: Send): Description {
  const description = operation("send", send.name, send.kind);
  if (send.schedule !== undefined) description.attributes["scallion.schedule"] = send.schedule;
  return description;
}

export function describeAttempt(ctx: Ctx & { group?: string; resumed?: boolean }): Description {
  const description = operation("process", ctx.name, ctx.kind);
  Object.assign(description.attributes, messageId(ctx.id), {
    "scallion.queue": ctx.queue,
    "scallion.attempt": ctx.attempt,
  });
  if (ctx.kind === "message") description.attributes["messaging.consumer.group.name"] = ctx.group;
  if (ctx.kind === "workflow") description.attributes["scallion.resumed"] = ctx.resumed;
  return description;
}

export function describeBatch(batch: Batch): Description {
  const description = operation("process", batch.name, batch.kind);
  description.attributes["messaging.batch.message_count"] = batch.items.length;
  return description;
}

export function describeStep({ name, attempt, undo, ctx }: StepInfo): Description {
  return {
    name: `${undo ? "undo" : "step"} ${name}`,
    attributes: { ...messageId(ctx.id), "scallion.step": name, "scallion.attempt": attempt },
  };
}
