export const quoted = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** Gives each name's text, which it makes once: the driver finds its prepared statement by that. */
function byName(write: (name: string) => string): (name: string) => string {
  const texts = new Map<string, string>();
  return (name) => texts.get(name) ?? (texts.set(name, write(name)).get(name) as string);
}

/** The SQL that calls a schema's functions. Each takes one JSON text, and gives one in each row. */
export class Statements {
  readonly select: (name: string) => string;
  readonly wakeThenFlush: (name: string) => string;

  constructor(schema: string) {
    const callOf = (name: string) => `${quoted(schema)}.${name}($1::jsonb)`;
    this.select = byName((name) => `select reply::text from ${callOf(name)} reply`);
    this.wakeThenFlush = byName((name) => `call ${quoted(schema)}.wake_then_flush(${callOf(name)})`);
  }
}
