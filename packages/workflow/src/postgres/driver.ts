// What Scallion needs of postgres.js, whose client may be the user's own and set up in any way.
import { StoreError, UsageError } from "@scallion/kernel";
import { detached, Interruption } from "@scallion/runtime";
import postgres, { type Options, type PendingQuery, type Row, type Sql } from "postgres";

/** SQLSTATEs that pass: lost connections, deadlocks, too many clients, shutdowns, timeouts and a demoted primary. */
const PASSING = /^(08|40|53300|57|55P03|25006)/;

/** The driver's codes for a query that it did not send, and never will. */
const MISUSES: Readonly<Record<string, string>> = {
  CONNECTION_ENDED: "The postgres client has been ended. Close the engine before it",
  UNSAFE_TRANSACTION: "The transaction has ended. Await the call inside sql.begin()",
  TRANSACTION_ROLLED_BACK: "The transaction has been rolled back",
};

type Settings = Options<Record<string, never>>;

/** For the connections that Scallion opens, whose calls have `deadline` milliseconds. */
export function settingsFor(deadline: number): Settings {
  return {
    connect_timeout: deadline / 1000,
    query_timeout: deadline / 1000,
    idle_timeout: 60,
    // Calls are batches already, and one that waits for a lock must not hold up a heartbeat behind it.
    max_pipeline: 1,
    backoff: 0.1,
    fetch_types: false,
    onnotice: () => {},
  };
}

/** A client of one connection, which goes where `model` does and has none of its types, transforms or callbacks. */
export function connectLike(model: Sql, settings: Settings): Sql {
  // The driver takes a client's options as they are, so these have the shape that it parses them into.
  const bare = { types: {}, transform: { column: {}, value: {}, row: {} }, onclose: null, onparameter: null };
  return detached(() =>
    postgres({ ...model.options, ...bare, max: 1, min: 0, queue_timeout: 0, ...settings } as never),
  );
}

/** The rows as the server wrote them, whatever parsers and transforms the client has. */
export async function textOf(query: PendingQuery<Row[]>): Promise<string[][]> {
  return (await query.raw().transform(false)).map((row) => row.map(String));
}

/** Turns the driver's error, which holds the parameters, into ours. */
export function translate(error: unknown): Error {
  if (error instanceof StoreError) return error;
  // Not by its class or its name: the client may be from another copy of the driver, or minified.
  const { severity, code = "", message } = error as Error & { severity?: string; code?: string };
  if (!severity) {
    const misuse = MISUSES[code];
    return misuse ? new UsageError(misuse) : new Interruption(`Cannot reach Postgres: ${message || code}`);
  }
  const Refusal = PASSING.test(code) ? Interruption : StoreError;
  return Object.assign(new Refusal(`Postgres refused the call: ${message} (${code})`), { code });
}
