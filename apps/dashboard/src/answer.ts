import { NotFoundError, SendUncertainError, StoreError, UsageError, ValidationError } from "@scallion/sdk";
import { maskPasswords, type Operator, toJson } from "@scallion/sdk/operator";
import type { Handler } from "hono";
import { HTTPException } from "hono/http-exception";
import { changes, readings } from "./calls.ts";
import { forbidden, type Visitor } from "./guards.ts";

type Call = (...args: never[]) => unknown;

/** Runs the call that a request names, with the list in its body as the arguments. The operator checks those. */
export function answerCalls(operator: Operator): Handler<Visitor> {
  return async (c) => {
    const name = c.req.query("call") ?? "";
    const readOnly = c.get("readOnly");
    const allowed: Record<string, Call> = { ...readings(operator, readOnly), ...(!readOnly && changes(operator)) };
    if (!Object.hasOwn(allowed, name)) {
      if (Object.hasOwn(changes(operator), name)) throw forbidden("This dashboard is read-only.");
      throw new HTTPException(404, { message: "The dashboard has no such call." });
    }
    const args: unknown = await c.req.json().catch(() => undefined);
    if (!Array.isArray(args)) throw new HTTPException(400, { message: "The body must be a JSON list of arguments." });

    c.header("cache-control", "no-store");
    try {
      return c.json(toJson(await allowed[name]?.(...(args as never[]))));
    } catch (error) {
      return c.text(maskPasswords((error as Error).message), statusOf(error));
    }
  };
}

function statusOf(error: unknown): 400 | 404 | 500 | 503 {
  if (error instanceof UsageError || error instanceof ValidationError) return 400;
  if (error instanceof NotFoundError) return 404;
  return error instanceof StoreError || error instanceof SendUncertainError ? 503 : 500;
}
