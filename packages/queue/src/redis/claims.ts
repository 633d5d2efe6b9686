// The two halves of an exchange, as they travel.
import { list } from "@scallion/redis";
import { ClaimedItem, Consignment, type GlobalRule, type Item, type Rules, type Settlement } from "@scallion/runtime";
import { readRecord } from "./record.ts";
import type { Claimed, Settled } from "./scripts.ts";

export function byColumn(settlements: readonly Settlement[]): Settled {
  const settled: Settled = { ids: [], tokens: [], values: [], others: {} };
  for (const settlement of settlements) {
    const completed = settlement.to === "completed";
    const place = settled.ids.push(settlement.id);
    settled.tokens.push(`${settlement.token}`);
    settled.values.push((completed && settlement.value) || "");
    if (!completed) settled.others[place] = settlement;
  }
  return settled;
}

const isCapped = ({ globalConcurrency, rate }: GlobalRule): boolean => Boolean(globalConcurrency ?? rate);

export function toItems(reply: Claimed, token: number, rules: Rules, limits: GlobalRule): Item[] {
  const [records, failures] = [list(reply.records), list(reply.failures)];
  const claimed = new Consignment();
  list(reply.ids).forEach((id, place) => {
    const record = records[place];
    if (record === false || record === undefined) return;
    const { name, key, envelope, body } = readRecord(
      typeof record === "string" ? record : String(reply.attachments?.[record]),
    );
    const rule = rules[name] ?? {};
    const attempt = (Number(failures[place]) || 0) + 1;
    const limited =
      isCapped(limits) || isCapped(rule) || (key !== undefined && Boolean(rule.perKey ?? rule.ratePerKey));
    claimed.add(
      new ClaimedItem({ id, token, name, attempt, suspect: id === reply.suspect, limited, envelope, body }),
      key !== undefined && rule.ordered ? `${name}\0${key}` : undefined,
    );
  });
  return claimed.items;
}
