import { UsageError } from "@scallion/kernel";
import { checkName, newId, type Opened, type Route, type Rule, ruleOf, type WorkSettings } from "@scallion/runtime";
import type { Stream } from "./contract.ts";
import { MessageExecution } from "./execution.ts";
import { Foresight } from "./foresight.ts";
import { cursorBefore } from "./ids.ts";
import type { BrokerSettings, SubscribeSettings } from "./options.ts";
import type { Publisher } from "./publisher.ts";
import type { BrokerStore, Message } from "./store.ts";

export interface BrokerParts {
  readonly store: BrokerStore;
  readonly publisher: Publisher;
  readonly settings: BrokerSettings;
}

/** Checks a subscription, and gives the way to open it in a worker: one lane for each partition. */
export function plan(
  stream: Stream,
  options: SubscribeSettings,
  { store, publisher, settings }: BrokerParts,
): (route: Route, work: WorkSettings) => Opened<Message>[] {
  const { broadcast, ack, publishTo } = options;
  const rule = shareOf(ruleOf(options), stream);
  if (broadcast === (options.group !== undefined))
    throw new UsageError(`A subscription to "${stream.name}" takes either a group or broadcast: true`);
  if (!broadcast) checkName("A group's name", options.group, settings.limits.name);
  else if (rule.perKey ?? rule.ratePerKey)
    throw new UsageError("A broadcast takes no key limits. At concurrency 1 it keeps each partition's order");
  const after = cursorBefore(options.from ?? (broadcast ? "newest" : "oldest"));
  const retention = stream.retention ?? (stream.redisKey === undefined ? settings.retention : undefined);

  return (route, work) => {
    const group = options.group ?? `broadcast-${newId()}`;
    const foresight = new Foresight(stream, group, route.environment.serializer);
    const subscription = { route, stream, group, ack, publishTo, publisher, foresight };
    return store.consumers({ stream, group, rule, after, broadcast, retention }, work).map((consumer) => ({
      source: consumer,
      prepare: (messages) => (foresight.active ? foresight.reserve(messages, consumer) : undefined),
      begin: (message) => new MessageExecution(message, subscription, consumer),
    }));
  };
}

/** Partitions may be on different servers, so each gets an equal share of a limit on the whole. */
function shareOf(rule: Rule, { name, partitions = 1 }: Stream): Rule {
  const share = (limit: number) => {
    if (limit >= partitions) return Math.floor(limit / partitions);
    throw new UsageError(`A limit of ${limit} cannot be shared among the ${partitions} partitions of "${name}"`);
  };
  const { globalConcurrency, rate } = rule;
  return {
    ...rule,
    globalConcurrency: globalConcurrency && share(globalConcurrency),
    rate: rate && { ...rate, limit: share(rate.limit) },
  };
}
