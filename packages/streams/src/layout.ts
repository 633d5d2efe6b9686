// How a stream is spread over partitions, whatever its store.
import { createHash } from "node:crypto";
import { UsageError } from "@scallion/kernel";
import type { Layout, NewEntry, StreamName } from "./store.ts";

export const layoutOf = ({ partitions = 1, redisKey }: StreamName): Layout => ({ partitions, redisKey });

/** A contract that says nothing of the layout goes with the one that the stream has. */
export function checkLayout(stream: StreamName, layout: Layout): void {
  if (stream.partitions === undefined && stream.redisKey === undefined) return;
  const [stored, wanted] = [JSON.stringify(layout), JSON.stringify(layoutOf(stream))];
  if (stored === wanted) return;
  throw new UsageError(
    `The stream "${stream.name}" was made with ${stored}, and cannot become ${wanted}. Use another name for it`,
  );
}

/** Picks an entry's partition by the first four bytes of the SHA-256 of what routes it, which any language can work out. */
export class Router {
  #turn = 0;

  pick<Partition>(partitions: readonly Partition[], { route }: NewEntry): Partition {
    if (partitions.length === 1) return partitions[0] as Partition;
    const number = route ? createHash("sha256").update(route.by).digest().readUInt32BE() : this.#turn++;
    return partitions[number % partitions.length] as Partition;
  }
}
