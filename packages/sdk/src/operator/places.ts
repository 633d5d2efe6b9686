// Queues, schemas, streams and consumer groups, as the operator names them.
import { type Kind, NotFoundError, UsageError } from "@scallion/kernel";

/** Where work is kept. */
export interface Place {
  readonly kind: Kind;
  /** The name of the queue, the schema or the stream. */
  readonly source: string;
  /** The consumer group, where one is meant. */
  readonly group?: string | undefined;
}

/** Narrows a call to the places that match every field that is given. */
export interface Scope {
  kind?: Kind;
  source?: string;
  group?: string;
}

const NOUNS = { task: "queue", workflow: "schema", message: "stream" };

export const placeOf = ({ kind, source, group }: Place): Place => ({ kind, source, ...(group && { group }) });

export const labelOf = ({ kind, source, group }: Place): string =>
  `${group === undefined ? "" : `group "${group}" of the `}${NOUNS[kind]} "${source}"`;

export const isWithin = (place: Place, { kind, source, group }: Scope): boolean =>
  (kind ?? place.kind) === place.kind &&
  (source ?? place.source) === place.source &&
  (group ?? place.group) === place.group;

export function nothingCalled({ kind, source, group }: Scope): NotFoundError {
  if (group !== undefined)
    return new NotFoundError(`There is no group "${group}"${source === undefined ? "" : ` of a stream "${source}"`}`);
  return new NotFoundError(`There is no ${kind ? NOUNS[kind] : "queue, schema or stream"} "${source}"`);
}

export function noServer(kind: Place["kind"]): UsageError {
  return new UsageError(`No ${kind === "workflow" ? "Postgres" : "Redis"} was given, so there is no ${NOUNS[kind]}`);
}
