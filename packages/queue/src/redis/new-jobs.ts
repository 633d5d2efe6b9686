import type { NewWork, Placement } from "@scallion/runtime";
import { writeRecord } from "./record.ts";

/** Jobs as `add_jobs` in Lua takes them. */
export function toArguments(
  jobs: readonly NewWork[],
  sentAt: number,
): {
  placements: Array<(Placement & { customId?: true }) | false>;
  payloads: string[];
} {
  const payloads: string[] = [];
  for (const { id, name, envelope, body, placement } of jobs) {
    payloads.push(
      id,
      writeRecord({ name, key: placement?.key, priority: placement?.priority ?? 0, sentAt, envelope, body }),
    );
  }
  const placements = jobs.map(({ customId, placement }) =>
    customId ? { ...placement, customId } : (placement ?? false),
  );
  return { placements: placements.some(Boolean) ? placements : [], payloads };
}
