// The engines as the page names them, and the addresses of its views.
import type { Filter, Place, Scope } from "@scallion/sdk/operator";
import { Layers, type LucideIcon, Waves, Workflow } from "lucide-react";
import { createSearchParams, useSearchParams } from "react-router";

export type Kind = Place["kind"];

interface Engine {
  readonly path: string;
  readonly title: string;
  readonly icon: LucideIcon;
  /** What holds its work. */
  readonly place: string;
  readonly item: string;
  readonly server: string;
}

export const ENGINES: Record<Kind, Engine> = {
  task: { path: "/queues", title: "Queues", icon: Layers, place: "queue", item: "job", server: "Redis" },
  workflow: {
    path: "/workflows",
    title: "Workflows",
    icon: Workflow,
    place: "schema",
    item: "run",
    server: "Postgres",
  },
  message: { path: "/streams", title: "Streams", icon: Waves, place: "stream", item: "message", server: "Redis" },
};

type Fields = Record<string, string | undefined>;

const given = (fields: Fields) =>
  Object.entries(fields).filter((field): field is [string, string] => field[1] !== undefined);

/** Names and ids go in the query, where any character is safe. */
export const address = (path: string, fields: Fields): string => `${path}?${createSearchParams(given(fields))}`;

export const placeAddress = ({ kind, source }: Place): string => address(ENGINES[kind].path, { source });

export const itemAddress = ({ kind, source, id }: Place & { id: string }): string =>
  address("/item", { kind, source, id });

export const scopeOf = ({ kind, source, group }: Place): Scope & { kind: Kind } => ({
  kind,
  source,
  ...(group && { group }),
});

/** Those of the named fields that the address has. The operator refuses a value that makes no sense. */
export function useFields<Shape extends object>(...names: (keyof Shape & string)[]): Partial<Shape> {
  const [params] = useSearchParams();
  return Object.fromEntries(
    given(Object.fromEntries(names.map((name) => [name, params.get(name) ?? undefined]))),
  ) as Partial<Shape>;
}

/** "tenant=acme" as a filter of the metadata. */
export function metadataFilter(text: string | undefined): Pick<Filter, "metadata"> {
  if (text === undefined) return {};
  const [field = "", ...value] = text.split("=");
  return { metadata: { [field.trim()]: value.join("=").trim() } };
}
