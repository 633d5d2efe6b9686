// A field that is present must have a value: `{ key: undefined }` is far more often a slip than a wish for all.
import { callback, count, engineOptions, listOf, STATUSES, type Status, storable } from "@scallion/runtime";
import { z } from "zod";
import type { App } from "../app.ts";
import { type AppOptions, passedOn } from "../options.ts";
import type { Scope } from "./places.ts";

type Servers = Pick<
  AppOptions<never, never, never>,
  "redis" | "prefix" | "postgres" | "schema" | "codec" | "limits" | "deadline"
>;

/** The servers, on which it finds every queue, stream and schema (or only `schema`); or the engines of one app. */
export type OperatorOptions = (Servers & { app?: never }) | { app: Pick<App<never, never>, "health"> };

/** Picks the work that matches every field that is given. */
export interface Filter extends Scope {
  /** The name of the task, the workflow or the stream. */
  name?: string;
  key?: string;
  /** Top-level fields of the metadata, compared as text: "42" finds both 42 and "42". */
  metadata?: Record<string, string>;
}

/** Which part of a list to give. */
export interface Paging {
  /** Default 100, at most 1,000. */
  limit?: number | undefined;
  /** From the page before, with the same filter. */
  cursor?: string | undefined;
}

/** What `list` and `breakdown` pick. */
export interface Query extends Filter {
  /** Messages have none, so this leaves them out. */
  status?: Status | readonly Status[];
  id?: string;
}

/** For a call that can take long. */
export interface ProgressOptions {
  /** Called as it goes. `total` is undefined while that is not known. */
  onProgress?: (done: number, total: number | undefined) => void;
}

/** For a call that changes much. */
export interface DryRunOptions extends ProgressOptions {
  /** Changes nothing, and gives how many it would. */
  dryRun?: boolean;
}

export const serverOptions = engineOptions
  .pick({ codec: true, limits: true, deadline: true })
  .extend({ redis: passedOn, prefix: passedOn, postgres: passedOn, schema: storable.optional() })
  .refine(({ redis, postgres }) => (redis ?? postgres) !== undefined, "expected redis, postgres or both, or an app");
export const appOption = z.strictObject({
  app: z.custom<App>((app) => "handle" in Object(app) && "subscribe" in Object(app), "expected what createApp() gives"),
});
export type ServerSettings = z.output<typeof serverOptions>;

export const kind = z.enum(["task", "workflow", "message"]);
const name = storable.exactOptional();
export const statuses = listOf(z.enum(STATUSES));

export const scope = z.strictObject({ kind: kind.exactOptional(), source: name, group: name });
export const filter = scope.extend({ name, key: name, metadata: z.record(z.string(), z.string()).exactOptional() });
export const query = filter.extend({ status: statuses, id: name });
export const paging = z.strictObject({ limit: count.max(1000).default(100), cursor: z.string().optional() });
export const progressOptions = z.strictObject({
  onProgress: callback<NonNullable<ProgressOptions["onProgress"]>>().optional(),
});
export const dryRunOptions = progressOptions.extend({ dryRun: z.boolean().default(false) });

export type QuerySettings = z.output<typeof query>;
