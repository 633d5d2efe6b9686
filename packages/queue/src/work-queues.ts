import { Engine, parseOptions, type Worker, type WorkOptions } from "@scallion/runtime";
import { z } from "zod";
import { Queue } from "./queue.ts";

/** One of the queues of `workQueues()`. */
export interface WeightedQueue {
  queue: Pick<Queue, "name" | "work">;
  /** Its share of the starts, while the others have work too. Default 1. */
  weight?: number;
}

const weightedQueues = z
  .array(z.strictObject({ queue: z.instanceof(Queue), weight: z.number().positive().default(1) }))
  .min(1);

/** Starts one worker for several queues, whose jobs share its `concurrency`. */
export async function workQueues(queues: readonly WeightedQueue[], options?: WorkOptions): Promise<Worker> {
  const members = parseOptions(weightedQueues, queues, "workQueues()").map(({ queue, weight }) => ({
    engine: queue,
    weight,
  }));
  return Engine.workTogether(members, options, "workQueues()");
}
