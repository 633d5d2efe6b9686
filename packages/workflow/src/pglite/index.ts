import { resolve } from "node:path";
import { StoreError, UsageError } from "@scallion/kernel";
import { detached, once, parseOptions, storable } from "@scallion/runtime";
import { type EmbeddedOptions, embeddedOptions } from "@scallion/runtime/embedded";
import postgres, { type Sql } from "postgres";
import { z } from "zod";
import type { EmbeddedWorkflows } from "../options.ts";
import { Database, type InProcess, type Notified } from "../postgres/database.ts";
import { PostgresStore } from "../postgres/store.ts";
import { type Instance, openInFolder, openInMemory } from "./instance.ts";
import { reusing } from "./reuse.ts";
import { socketTo } from "./socket.ts";

export type { Clock } from "@scallion/runtime/embedded";
export type { EmbeddedWorkflows } from "../options.ts";

/** For `pglite()`. */
export interface PGliteOptions extends EmbeddedOptions {
  /** Keeps the data in this folder, which one process can have open at a time. By default it is in memory. */
  folder?: string;
  /** A folder for the image of an empty database, from which a store in memory starts several times faster. */
  cache?: string;
  /** For tests: at `close()` the database in memory is emptied, and the next such store takes it over. */
  reuse?: boolean;
}

/** A database in this process, which any number of engines can share. */
export interface PGliteStore extends EmbeddedWorkflows, AsyncDisposable {
  /** The store's one connection, for your own tables and for `tx`. Inside `sql.begin`, all else waits for the commit. */
  readonly sql: Sql;
  /** Starts the database, as any first use does. */
  start(): Promise<void>;
  /** Call it after closing the engines that use the store. */
  close(): Promise<void>;
}

const pgliteOptions = embeddedOptions
  .extend({ folder: storable.exactOptional(), cache: storable.optional(), reuse: z.boolean().optional() })
  .refine(({ folder, cache, reuse }) => !(folder && (cache || reuse)), "cache and reuse are for a store in memory");

/** A store for `createWorkflows({ store })`: Postgres compiled to WebAssembly, running in this process. */
export function pglite(options?: PGliteOptions): PGliteStore {
  const { folder, cache, reuse, clock } = parseOptions(pgliteOptions, options, "pglite()");
  const listeners = new Set<Notified>();
  let opening: Promise<Instance> | undefined;
  let closing: Promise<void> | undefined;

  const open = once(() => {
    const inMemory = () => openInMemory(cache);
    opening = (folder ? openInFolder(resolve(folder)) : reuse ? reusing(inMemory) : inMemory()).catch(explain);
    return opening;
  });
  const start = () => (closing ? Promise.reject(new UsageError("The PGlite store is closed")) : open());
  // PGlite has one session, so everything shares one connection: queries, notifications and the workers' locks.
  const sql = detached(() =>
    postgres({
      socket: async () => socketTo((await start()).db, clock),
      user: "postgres",
      max: 1,
      max_pipeline: 1,
      idle_timeout: null,
      max_lifetime: null,
      connect_timeout: 0,
      fetch_types: false,
      ssl: false,
      onnotice: () => {},
      onnotify: (channel, payload) => listeners.forEach((listener) => void listener(channel, payload)),
    }),
  );
  const inProcess: InProcess = {
    start,
    share(listener) {
      listeners.add(listener);
      const query = (...args: Parameters<Sql>) => sql(...args);
      return Object.assign(query, {
        identifier: sql.identifier,
        end: async () => void listeners.delete(listener),
      }) as Sql;
    },
  };
  const shutDown = async () => {
    await sql.end({ timeout: 1 });
    await (await opening?.catch(() => undefined))?.close();
  };
  const close = () => {
    closing ??= shutDown();
    return closing;
  };

  return {
    engine: "workflows",
    sql,
    open: (settings, courier, logger) =>
      new PostgresStore(new Database({ ...settings, postgres: sql }, courier, inProcess), logger),
    start: async () => void (await start()),
    close,
    [Symbol.asyncDispose]: close,
  };
}

function explain(cause: Error): never {
  throw cause instanceof StoreError || cause instanceof UsageError
    ? cause
    : new StoreError(`PGlite could not start: ${cause.message}`, { cause });
}
