// All the queues, schemas or streams of one engine, or one of them.
import type { Query } from "@scallion/sdk/operator";
import { type Standing, standingsIn, sum, useOverview, type WorkStanding } from "../activity.ts";
import { capital } from "../format.ts";
import { Charts } from "../parts/charts.tsx";
import { Items } from "../parts/items.tsx";
import { PauseButton } from "../parts/pause.tsx";
import { Standings } from "../parts/standings.tsx";
import { Warnings } from "../parts/warnings.tsx";
import { ENGINES, type Kind, metadataFilter, scopeOf, useFields } from "../places.ts";
import { Card } from "../ui/card.tsx";
import { Filters, type Tab, Tabs } from "../ui/filters.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";

export function EnginePage({ kind }: { kind: Kind }) {
  const { title, icon, place, item, server } = ENGINES[kind];
  const scope = { kind, ...useFields<Query>("source") };
  const about = scope.source
    ? `A ${place} on ${server}, and its ${item}s.`
    : `Each ${place} on ${server}, and its ${item}s.`;
  return (
    <Page title={scope.source ?? title} about={about}>
      <Loaded query={useOverview()}>
        {(overview) => {
          const standings = standingsIn(overview, scope);
          return (
            <>
              <Warnings overview={overview} scope={scope} />
              {standings.length > 0 && <Charts scope={scope} />}
              <Card>
                <Standings
                  rows={standings}
                  empty={
                    <Empty icon={icon} title={`No ${place} found`}>
                      A {place} appears once an app first uses it, if the dashboard was given its {server}.
                    </Empty>
                  }
                />
              </Card>
              {standings.length > 0 && <Work scope={scope} standings={standings} />}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Work({ scope, standings }: { scope: Query; standings: readonly Standing[] }) {
  const query = {
    ...scope,
    ...useFields<Query>("status", "name", "key"),
    ...metadataFilter(useFields<{ metadata: string }>("metadata").metadata),
  };
  const counted = standings.filter((standing) => standing.kind !== "message");
  const [only, another] = counted;
  return (
    <Card>
      {only && <Tabs field="status" tabs={statusTabs(counted)} />}
      <div className="row toolbar">
        <Filters fields={{ ...(only && { name: "Name" }), key: "Key", metadata: "Metadata: field=value" }} />
        {only && !another && <PauseFiltered standing={only} query={query} />}
      </div>
      <Items query={query} />
    </Card>
  );
}

function statusTabs(standings: readonly WorkStanding[]): Tab[] {
  const ofRuns = standings[0]?.kind === "workflow" ? (["suspended", "undoing"] as const) : [];
  const statuses = [
    "queued",
    "running",
    "scheduled",
    ...ofRuns,
    "completed",
    "failed",
    "cancelled",
    "expired",
  ] as const;
  return [
    { title: "All" },
    ...statuses.map((value) => ({
      value,
      title: capital(value),
      count: sum(standings, ({ counts }) => counts[value]),
    })),
  ];
}

/** The key or the workflow that the list is narrowed to can be paused alone. */
function PauseFiltered({ standing, query: { key, name } }: { standing: WorkStanding; query: Query }) {
  const place = scopeOf(standing);
  if (key !== undefined)
    return <PauseButton noun="this key" target={{ ...place, key }} paused={standing.pausedKeys.includes(key)} />;
  if (name === undefined || standing.kind !== "workflow") return null;
  return <PauseButton noun="this workflow" target={{ ...place, name }} paused={standing.pausedNames.includes(name)} />;
}
