import type { Filter, Query } from "@scallion/sdk/operator";
import { capital } from "../format.ts";
import { ENGINES, useFields } from "../places.ts";
import { Card } from "../ui/card.tsx";
import { Tabs } from "../ui/filters.tsx";
import { Breakdown } from "./breakdown.tsx";
import { Items } from "./items.tsx";

const KINDS = Object.entries(ENGINES).map(([value, { item }]) => ({ value, title: capital(`${item}s`) }));

/** All the work of one key or tenant, across the engines. */
export function Slice({ filter }: { filter: Filter }) {
  const kind = useFields<Query>("kind");
  return (
    <>
      <Card title="By name">
        <Breakdown by="name" query={filter} />
      </Card>
      <Card>
        <Tabs field="kind" tabs={[{ title: "All" }, ...KINDS]} />
        <Items query={{ ...filter, ...kind }} />
      </Card>
    </>
  );
}
