import { list, toWorkerInfo } from "@scallion/redis";
import { LIVENESS, type WorkerInfo } from "@scallion/runtime";
import { messageId, splitId } from "../ids.ts";
import type { GroupActivity, Standings, StoredDelivery } from "../standings.ts";
import type { RedisPartition } from "./partition.ts";
import { groupScripts } from "./scripts.ts";

type Survey = (
  only: string | undefined,
) => Promise<ReadonlyArray<{ stream: string; partitions: readonly RedisPartition[]; groups: readonly string[] }>>;

export class RedisStandings implements Standings {
  readonly #survey: Survey;

  constructor(survey: Survey) {
    this.#survey = survey;
  }

  async activity(): Promise<GroupActivity[]> {
    const streams = await this.#survey(undefined);
    return Promise.all(
      streams.flatMap(({ stream, partitions, groups }) => groups.map((group) => activityOf(stream, group, partitions))),
    );
  }

  async deliveries(stream: string, id: string): Promise<StoredDelivery[]> {
    const { entry, partition: number } = splitId(id);
    const [found] = await this.#survey(stream);
    const partition = found?.partitions.find((each) => each.number === number);
    if (!found || !partition) return [];
    const replies = found.groups.map(async (group): Promise<StoredDelivery[]> => {
      const reply = await partition.group(group).read(groupScripts.delivery, { id: entry });
      if (!reply) return [];
      const holders = list(reply.holders).map((holder) => messageId(holder, number));
      return [{ ...reply, group, holders: holders.sort(), behind: reply.behind && messageId(reply.behind, number) }];
    });
    return (await Promise.all(replies)).flat();
  }
}

async function activityOf(
  stream: string,
  group: string,
  partitions: readonly RedisPartition[],
): Promise<GroupActivity> {
  const activity = { stream, group, completed: 0, failed: 0, workers: [] as WorkerInfo[] };
  const read = async (partition: RedisPartition) => {
    const { completed, failed, workers } = await partition
      .group(group)
      .read(groupScripts.activity, { rules: LIVENESS });
    activity.completed += completed;
    activity.failed += failed;
    for (const worker of list(workers).map(toWorkerInfo))
      activity.workers.push({ ...worker, held: worker.held.map((entry) => messageId(entry, partition.number)) });
  };
  await Promise.all(partitions.map(read));
  return activity;
}
