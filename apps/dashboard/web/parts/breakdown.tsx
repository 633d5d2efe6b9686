import type { Dimension, Query } from "@scallion/sdk/operator";
import { ChartBarBig } from "lucide-react";
import { sum } from "../activity.ts";
import { type Reply, useCall } from "../api.ts";
import { capital, number } from "../format.ts";
import { toneOf } from "../ui/badge.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Clip, Count } from "../ui/values.tsx";

type Row = Reply<"breakdown">["rows"][number];

interface BreakdownProps {
  by: Dimension;
  query: Query;
  addressOf?(value: string): string;
}

const STATUSES = ["queued", "running", "scheduled", "suspended", "failed", "completed"] as const;

/** Only messages have no status. */
const messagesIn = ({ total, counts }: Row) => total - sum(Object.values(counts), Number);

export function Breakdown({ by, query, addressOf }: BreakdownProps) {
  const breakdown = useCall("breakdown", by, query);
  const field = typeof by === "string" ? by : by.metadata;
  const columns = (largest: number): Column<Row>[] => [
    {
      title: capital(field),
      cell: ({ value }) =>
        value === undefined ? <span className="muted">No {field}</span> : <Clip text={value} to={addressOf?.(value)} />,
    },
    { title: "Share", layout: "fill", cell: (row) => <Share row={row} largest={largest} /> },
    ...STATUSES.map(
      (status): Column<Row> => ({
        title: capital(status),
        layout: "end",
        cell: ({ counts }) => <Count of={counts[status]} tone={status === "failed" ? "red" : undefined} />,
      }),
    ),
    { title: "Messages", layout: "end", cell: (row) => <Count of={messagesIn(row)} /> },
    { title: "Total", layout: "end", cell: ({ total }) => <Count of={total} /> },
  ];
  return (
    <Loaded query={breakdown}>
      {({ rows, count, complete }) => (
        <>
          <Table
            columns={columns(Math.max(...rows.map(({ total }) => total)))}
            rows={rows}
            identify={({ value }) => [value]}
            empty={
              <Empty icon={ChartBarBig} title="Nothing to count">
                Work shows up here once it is sent.
              </Empty>
            }
          />
          {(count > rows.length || !complete) && (
            <p className="pager muted">
              {count > rows.length && `The largest ${rows.length} of ${number(count)}. Search finds the others. `}
              {!complete && "There is more work than one page counts, so these figures cover a part of it."}
            </p>
          )}
        </>
      )}
    </Loaded>
  );
}

function Share({ row, largest }: { row: Row; largest: number }) {
  return (
    <div className="share" style={{ width: `${(100 * row.total) / largest}%` }}>
      {Object.entries({ ...row.counts, messages: messagesIn(row) }).map(
        ([status, count]) =>
          count > 0 && <span key={status} title={status} data-tone={toneOf(status)} style={{ flexGrow: count }} />,
      )}
    </div>
  );
}
