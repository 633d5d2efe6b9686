import type { JobRecord } from "../store.ts";

/** A job as Redis keeps it. Neither a name nor encoded text can hold a NUL. */
export function writeRecord({ name, key = "", priority, sentAt, envelope, body }: JobRecord): string {
  return `${name}\0${key}\0${priority || ""}\0${sentAt}\0${envelope}\0${body}`;
}

export function readRecord(record: string): JobRecord {
  // A record that was cut short gets a body that no codec reads.
  const [name = "", key, priority, sentAt, envelope = "", body = "?"] = record.split("\0");
  return { name, key: key || undefined, priority: Number(priority), sentAt: Number(sentAt), envelope, body };
}
