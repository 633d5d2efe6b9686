import { MailWarning } from "lucide-react";
import { Link } from "react-router";
import { Breakdown } from "../parts/breakdown.tsx";
import { Slice } from "../parts/slice.tsx";
import { address, metadataFilter, useFields } from "../places.ts";
import { Card } from "../ui/card.tsx";
import { Filters } from "../ui/filters.tsx";
import { Page } from "../ui/page.tsx";

export function KeysPage() {
  const { field = "tenant", ...picked } = useFields<Record<"field" | "key" | "metadata", string>>(
    "field",
    "key",
    "metadata",
  );
  if (picked.key !== undefined || picked.metadata !== undefined) return <SlicePage picked={picked} />;
  return (
    <Page title="Tenants and keys" about="Whose work this is, the largest first.">
      <Card title={`By ${field}`} aside={<Filters fields={{ field: "Another metadata field" }} submit="Group" />}>
        <Breakdown
          by={{ metadata: field }}
          query={{}}
          addressOf={(value) => address("/keys", { metadata: `${field}=${value}` })}
        />
      </Card>
      <Card title="By key">
        <Breakdown by="key" query={{}} addressOf={(key) => address("/keys", { key })} />
      </Card>
    </Page>
  );
}

function SlicePage({ picked: { key, metadata } }: { picked: { key?: string; metadata?: string } }) {
  return (
    <Page
      title={key ?? metadata ?? ""}
      about={`All jobs, runs and messages with this ${key === undefined ? "metadata" : "key"}.`}
      actions={
        <Link className="button" to={address("/dead", { key, metadata })}>
          <MailWarning />
          Its dead letters
        </Link>
      }
    >
      <Slice filter={key === undefined ? metadataFilter(metadata) : { key }} />
    </Page>
  );
}
