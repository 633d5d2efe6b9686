import type { Page } from "@scallion/sdk";
import { ChevronLeft, ChevronRight, ScanSearch } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useLive } from "../api.ts";
import { Empty, Loaded } from "./states.tsx";

interface PagedProps<Row> {
  /** What is listed. When it changes, the list starts again. */
  subject: unknown;
  load(paging: { limit: number; cursor: string | undefined }): Promise<Page<Row>>;
  children(rows: readonly Row[]): ReactNode;
}

const PAGE_SIZE = 25;
const SEARCH_TIME = 1000;

export function Paged<Row>(props: PagedProps<Row>) {
  return <Pages key={JSON.stringify(props.subject)} {...props} />;
}

/** One call reads only so far, so a filter that few match takes several. */
async function fill<Row>(load: PagedProps<Row>["load"], from: string | undefined): Promise<Page<Row>> {
  const end = Date.now() + SEARCH_TIME;
  const items: Row[] = [];
  let cursor = from;
  do {
    const page = await load({ limit: PAGE_SIZE - items.length, cursor });
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor && items.length < PAGE_SIZE && Date.now() < end);
  return { items, cursor };
}

function Pages<Row>({ subject, load, children }: PagedProps<Row>) {
  const [trail, setTrail] = useState<readonly string[]>([]);
  const from = trail.at(-1);
  const query = useLive(["page", subject, from], () => fill(load, from));
  const next = query.data?.cursor;
  return (
    <>
      <Loaded query={query}>
        {({ items }) =>
          items.length === 0 && next ? (
            <Empty icon={ScanSearch} title="No match so far">
              There is more work than one page looks through. Next goes on with the search.
            </Empty>
          ) : (
            children(items)
          )
        }
      </Loaded>
      {(next || from) && (
        <footer className="row pager">
          <span className="muted">Page {trail.length + 1}</span>
          <div className="row">
            <button type="button" className="button" aria-disabled={!from} onClick={() => setTrail(trail.slice(0, -1))}>
              <ChevronLeft />
              Previous
            </button>
            <button
              type="button"
              className="button"
              aria-disabled={!next}
              onClick={() => next && setTrail([...trail, next])}
            >
              Next
              <ChevronRight />
            </button>
          </div>
        </footer>
      )}
    </>
  );
}
