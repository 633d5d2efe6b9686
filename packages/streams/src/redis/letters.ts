import { messageId, splitId } from "../ids.ts";
import type { Fields, Letters, StoredLetter } from "../store.ts";
import type { RedisPartition } from "./partition.ts";
import { groupScripts } from "./scripts.ts";

/** Each partition has this many of a group's cursors. */
const CURSORS = 2 ** 44;

/** The dead letters of one group, partition by partition. */
export class RedisLetters implements Letters {
  readonly stream: string;
  readonly group: string;
  readonly #partitions: readonly RedisPartition[];

  constructor(stream: string, group: string, partitions: readonly RedisPartition[]) {
    this.stream = stream;
    this.group = group;
    this.#partitions = partitions;
  }

  async *read(ids?: readonly string[], after = 0): AsyncIterable<readonly StoredLetter[]> {
    for (const partition of this.#partitions) {
      const own = ids && entriesIn(partition, ids);
      if (own?.length === 0) continue;
      const first = (partition.number ?? 0) * CURSORS;
      yield* partition
        .group(this.group)
        .readShelf(
          groupScripts.readDead,
          own,
          (letter) => ({ ...letter, id: messageId(letter.id, partition.number), cursor: first + letter.cursor }),
          Math.min(CURSORS, Math.max(0, after - first)),
        );
    }
  }

  async clear(ids: readonly string[], replay: boolean, fields?: Fields): Promise<number> {
    let total = 0;
    for (const partition of this.#partitions) {
      const own = entriesIn(partition, ids);
      if (own.length > 0)
        total += await partition.group(this.group).write(groupScripts.clearDead, { ids: own, replay }, fields);
    }
    return total;
  }
}

function entriesIn({ number }: RedisPartition, ids: readonly string[]): string[] {
  return ids.map(splitId).flatMap(({ entry, partition }) => (partition === number ? entry : []));
}
