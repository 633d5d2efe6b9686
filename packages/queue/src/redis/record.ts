/** A job as Redis keeps it. Neither a name nor encoded text can hold a NUL. */
export interface JobRecord {
  readonly name: string;
  readonly envelope: string;
  readonly body: string;
}

export function writeRecord({ name, envelope, body }: JobRecord): string {
  return `${name}\0${envelope}\0${body}`;
}

export function readRecord(record: string): JobRecord {
  const first = record.indexOf("\0");
  const second = record.indexOf("\0", first + 1);
  // A record that was cut short gets the whole of itself for a body, which no codec reads.
  return { name: record.slice(0, first), envelope: record.slice(first + 1, second), body: record.slice(second + 1) };
}
