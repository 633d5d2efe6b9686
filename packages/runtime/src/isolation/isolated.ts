import { isAbsolute } from "node:path";
import { pathToFileURL } from "node:url";
import { type Ctx, type Duration, Retry, Skip, UsageError } from "@scallion/kernel";
import { z } from "zod";
import { parseOptions } from "../options.ts";
import { pack, packEach, type Report, unpack, unpackEach } from "./messages.ts";
import { Pool } from "./pool.ts";

/** Where `isolated()` runs a handler, and which export of its module that is. */
export interface IsolatedOptions {
  /** A thread is lighter. A process also contains a native crash, and can be ended inside native code. Default "thread". */
  in?: "thread" | "process";
  /** Default "default". */
  export?: string;
}

/** What an isolated handler gets. It also has each key from `context` and middleware that is plain data. */
export interface IsolatedCtx<Input = unknown, Metadata = unknown>
  extends Pick<Ctx, "kind" | "id" | "name" | "queue" | "attempt" | "headers" | "logger"> {
  readonly input: Input;
  readonly metadata: Metadata | undefined;
  readonly progress: (value: unknown) => Promise<void>;
}

const isolatedOptions = z.strictObject({
  in: z.enum(["thread", "process"]).default("thread"),
  export: z.string().default("default"),
});

type Outer = Ctx & { readonly progress?: (value: unknown) => Promise<void> };

/**
 * A handler that runs a module's function in a pooled thread or process, which a timeout or a cancel kills.
 * Middleware stays in this process, and wraps it like any other.
 */
export function isolated(
  module: URL | string,
  options?: IsolatedOptions,
): (input: unknown, ctx: Ctx) => Promise<never> {
  const settings = parseOptions(isolatedOptions, options, "isolated()");
  if (!(module instanceof URL) && !(typeof module === "string" && isAbsolute(module))) {
    throw new UsageError('isolated() takes an absolute path or a URL, such as new URL("./resize.js", import.meta.url)');
  }
  const target = { module: (module instanceof URL ? module : pathToFileURL(module)).href, export: settings.export };
  const pool = new Pool(settings.in);

  return async (input, ctx: Outer) => {
    const { progress: _, ...own } = ctx;
    const { packed, leftBehind } = packEach(own);
    const request = { ...target, ctx: { ...packed, input: pack(input) }, leftBehind };
    const last = await pool.run(request, ctx.signal, (report) => relay(report, ctx));
    if (last.type !== "error") return unpack((last as { value: string }).value) as never;
    const error = unpack(last.value) as Error;
    if (last.as === "retry")
      throw new Retry({ delay: last.delay as Duration, message: error.message, cause: error.cause });
    throw last.as === "skip" ? new Skip(error.message) : error;
  };
}

function relay(report: Report, ctx: Outer): void {
  try {
    if (report.type === "log") ctx.logger[report.level](unpackEach(report.fields), report.message);
    else if (report.type === "progress") void ctx.progress?.(unpack(report.value));
  } catch (err) {
    ctx.logger.error({ err }, "What an isolated handler reported could not be passed on");
  }
}
