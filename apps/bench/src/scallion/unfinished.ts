import type { Queue } from "@scallion/queue";
import type { Broker } from "@scallion/streams";

export async function unfinishedWork(engine: Pick<Queue, "stats">): Promise<number> {
  const { scheduled, queued, running, suspended, failed } = await engine.stats();
  return scheduled + queued + running + suspended + failed;
}

export async function unfinishedMessages(broker: Pick<Broker, "stats">, name: string): Promise<number> {
  const rows = (await broker.stats()).filter(({ stream }) => stream === name);
  return rows.reduce((sum, { delayed, lag, pending, dead }) => sum + delayed + lag + pending + dead, 0);
}
