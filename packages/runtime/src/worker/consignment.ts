import type { Item } from "./source.ts";

/**
 * An item from a server. It is a class because items outlive a collection or two, and V8 would soon allocate those
 * of an object literal straight into the old generation.
 */
export class ClaimedItem implements Item {
  readonly id: string;
  readonly token: number;
  readonly name: string;
  readonly attempt: number;
  readonly suspect: boolean;
  readonly limited: boolean;
  readonly envelope: string;
  readonly body: string;
  follower: Item | undefined = undefined;
  follows = false;
  place = -1;

  constructor(item: Item) {
    this.id = item.id;
    this.token = item.token;
    this.name = item.name;
    this.attempt = item.attempt;
    this.suspect = item.suspect;
    this.limited = item.limited;
    this.envelope = item.envelope;
    this.body = item.body;
  }
}

/** Collects the items that one reply brings, and links those of an ordered key. */
export class Consignment<I extends ClaimedItem> {
  readonly items: I[] = [];
  readonly #lastInLine = new Map<string, I>();

  /** `line` names the item's ordered key, if it has one. */
  add(item: I, line: string | undefined): void {
    this.items.push(item);
    if (line === undefined) return;
    const ahead = this.#lastInLine.get(line);
    this.#lastInLine.set(line, item);
    if (!ahead) return;
    ahead.follower = item;
    item.follows = true;
  }
}
