import { Navigate } from "react-router";
import { useCall } from "../api.ts";
import { Items, ItemTable } from "../parts/items.tsx";
import { itemAddress, metadataFilter, useFields } from "../places.ts";
import { Card } from "../ui/card.tsx";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";

/** The text is an id if any work has it. If not, it is metadata or a key. */
export function SearchPage() {
  const { text = "" } = useFields<{ text: string }>("text");
  const isMetadata = text.includes("=");
  return (
    <Page title="Search" about={`For “${text}”, in every engine.`}>
      <Loaded query={useCall("list", { id: text })}>
        {({ items }) => {
          const [first, second] = items;
          if (first && !second) return <Navigate to={itemAddress(first)} replace />;
          if (first)
            return (
              <Card title="With this id">
                <ItemTable rows={items} />
              </Card>
            );
          return (
            <Card title={isMetadata ? "With this metadata" : "With this id or key"}>
              <Items query={isMetadata ? metadataFilter(text) : { key: text }} />
            </Card>
          );
        }}
      </Loaded>
    </Page>
  );
}
