// All that the page can ask of the operator. The page takes its types from here.
import {
  type Dimension,
  type LetterFilter,
  type Operator,
  type Paging,
  type Query,
  type Scope,
  toJson,
} from "@scallion/sdk/operator";

type Bulky = "input" | "metadata" | "headers" | "progress" | "fields" | "bytes";

const PREVIEW_LENGTH = 160;
const MOST_ROWS = 50;

const preview = (value: unknown): string => JSON.stringify(toJson(value))?.slice(0, PREVIEW_LENGTH) ?? "";

/** A row of a list shows only the start of its input, which may be megabytes long. */
function asRow<Work extends Partial<Record<Bulky, unknown>>>(work: Work): Omit<Work, Bulky> & { input: string } {
  const { input, metadata, headers, progress, fields, bytes, ...rest } = work;
  return { ...rest, input: preview(input) };
}

export function readings(operator: Operator, readOnly: boolean) {
  const { deadLetters } = operator;
  return {
    session: () => ({ readOnly, servers: operator.servers }),
    overview: () => operator.overview(),
    async breakdown(by: Dimension, query: Query) {
      const { rows, complete } = await operator.breakdown(by, query);
      return { rows: rows.slice(0, MOST_ROWS), count: rows.length, complete };
    },
    inspect: operator.inspect.bind(operator),
    why: operator.why.bind(operator),
    schedules: async () => (await operator.schedules()).map(asRow),
    workers: async () => (await operator.workers()).map((worker) => ({ ...worker, held: worker.held.length })),
    async list(query: Query & Paging) {
      const { items, cursor } = await operator.list(query);
      return { items: items.map(asRow), cursor };
    },
    async letters(query: LetterFilter & Paging) {
      const { items, cursor } = await deadLetters.list(query);
      return { items: items.map(asRow), cursor };
    },
    letter: async (filter: LetterFilter) => ({ letter: (await deadLetters.list({ ...filter, limit: 1 })).items[0] }),
    async letterGroups(filter: LetterFilter, limit: number) {
      const { groups, complete } = await deadLetters.groups(filter, { limit });
      const rows = groups.slice(0, MOST_ROWS).map(({ example, ...group }) => group);
      return { rows, count: groups.length, complete };
    },
  };
}

export function changes(operator: Operator) {
  const { deadLetters } = operator;
  return {
    cancel: operator.cancel.bind(operator),
    // A payload is wrapped, since JSON makes null of an undefined argument.
    signal: (id: string, name: string, sent: { payload: unknown }, scope: Scope) =>
      operator.signal(id, name, sent?.payload, scope),
    emit: (event: string, sent: { payload: unknown }, source: string) =>
      operator.emit(event, sent?.payload, { source }),
    pause: operator.pause.bind(operator),
    resume: operator.resume.bind(operator),
    replay: deadLetters.replay.bind(deadLetters),
    delete: deadLetters.delete.bind(deadLetters),
  };
}

export type Calls = ReturnType<typeof readings> & ReturnType<typeof changes>;
