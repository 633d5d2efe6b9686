import { type DeadRecord, orNothing, type Shelf } from "@scallion/runtime";
import { bodyOf, envelopeOf, keyOf, Raw, toFields } from "./entry.ts";
import type { Reader } from "./reading.ts";
import type { Letters, StoredLetter } from "./store.ts";

/** A group's dead letters, which a store keeps as entries, in the shape that all engines share. */
export function shelfOf(letters: Letters, { name, codec, serializer }: Reader): Shelf {
  const toRecord = ({ fields, ...letter }: StoredLetter): DeadRecord => ({
    ...letter,
    name,
    key: keyOf(fields),
    bytes: new Raw(letter.id, fields).bytes,
    input: () => bodyOf(letter.id, fields, codec, serializer, name),
    open: () => envelopeOf(fields, codec, serializer),
  });
  return {
    stream: name,
    group: letters.group,
    async *read(ids, after) {
      for await (const page of letters.read(ids, after)) yield page.map(toRecord);
    },
    async replay(ids, body) {
      if (body === undefined) return letters.clear(ids, true);
      for await (const [{ fields } = { fields: [] }] of letters.read(ids)) {
        const { headers = {}, metadata } = orNothing(() => envelopeOf(fields, codec, serializer)) ?? {};
        const contents = { body, input: serializer.decode(body, "the input"), key: keyOf(fields), headers, metadata };
        return letters.clear(ids, true, toFields(contents, codec, serializer, name));
      }
      return 0;
    },
    delete: (ids) => letters.clear(ids, false),
  };
}
