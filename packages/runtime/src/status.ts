export const STATUSES = [
  ...(["scheduled", "queued", "running", "suspended", "undoing"] as const),
  ...(["completed", "failed", "cancelled", "expired"] as const),
];
/** Where a job or a run stands. Only a run is ever "suspended" or "undoing". */
export type Status = (typeof STATUSES)[number];

/** How much work has each status. */
export type Stats = Record<Status, number>;

export function toStats(counts: Partial<Stats>): Stats {
  return Object.fromEntries(STATUSES.map((status) => [status, counts[status] ?? 0])) as Stats;
}
