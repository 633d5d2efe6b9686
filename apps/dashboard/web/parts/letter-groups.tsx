import type { LetterFilter } from "@scallion/sdk/operator";
import { CircleCheck } from "lucide-react";
import { useState } from "react";
import { type Reply, useCall } from "../api.ts";
import { number, plural } from "../format.ts";
import { address, metadataFilter, scopeOf } from "../places.ts";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Clip, Count, PlaceLink, Time } from "../ui/values.tsx";
import { Repairs } from "./repairs.tsx";

type Group = Reply<"letterGroups">["rows"][number];

/** A filter as an address holds it. */
export type LetterFields = Omit<LetterFilter, "metadata" | "id" | "since" | "until"> & { metadata?: string };

export const toFilter = ({ metadata, ...fields }: LetterFields): LetterFilter => ({
  ...fields,
  ...metadataFilter(metadata),
});

const FIRST_DEPTH = 2000;

export function NoLetters() {
  return (
    <Empty icon={CircleCheck} title="No dead letters">
      Work that fails for good is kept here until you replay or delete it.
    </Empty>
  );
}

export function LetterGroups({ fields }: { fields: LetterFields }) {
  const [depth, setDepth] = useState(FIRST_DEPTH);
  const narrow = (group: Group) => ({ ...fields, ...scopeOf(group), name: group.name, reason: group.reason });
  const columns = (complete: boolean): Column<Group>[] => [
    {
      title: "Error",
      layout: "fill",
      cell: (group) => <Clip text={group.reason} to={address("/dead", narrow(group))} />,
    },
    { title: "Name", cell: ({ name }) => <Clip text={name} /> },
    { title: "In", cell: (group) => <PlaceLink place={group} /> },
    { title: complete ? "Count" : "At least", layout: "end", cell: ({ count }) => <Count of={count} tone="red" /> },
    {
      title: complete ? "Latest" : "First",
      layout: "end",
      cell: (group) => <Time at={complete ? group.lastAt : group.firstAt} />,
    },
    {
      title: "Actions",
      layout: "end",
      untitled: true,
      cell: (group) => <GroupRepairs group={group} filter={toFilter(narrow(group))} complete={complete} />,
    },
  ];
  return (
    <Loaded query={useCall("letterGroups", toFilter(fields), depth)}>
      {({ rows, count, complete }) => (
        <>
          <Table columns={columns(complete)} rows={rows} identify={narrow} empty={complete && <NoLetters />} />
          {count > rows.length && (
            <p className="pager muted">
              The largest {rows.length} of {number(count)} groups. A filter finds the others.
            </p>
          )}
          {!complete && (
            <footer className="row pager">
              <span className="muted">Only the oldest {number(depth)} letters of each place were looked at.</span>
              <button type="button" className="button" onClick={() => setDepth(depth * 10)}>
                Look further
              </button>
            </footer>
          )}
        </>
      )}
    </Loaded>
  );
}

function GroupRepairs({ group, filter, complete }: { group: Group; filter: LetterFilter; complete: boolean }) {
  const { count, name, lastAt } = group;
  if (!complete)
    return (
      <Repairs filter={filter} subject={`every dead letter of “${name}” with this error, ${number(count)} or more`} />
    );
  // A letter that dies after the page was drawn is not among those that the question counted.
  const until = new Date(Date.parse(lastAt) + 1).toISOString();
  return <Repairs filter={{ ...filter, until }} subject={`${plural(count, "dead letter")} of “${name}”`} />;
}
