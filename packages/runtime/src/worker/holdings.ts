import type { Execution } from "./execution.ts";
import type { Claim, Item } from "./source.ts";

/**
 * The items that a lane holds, and the executions of those that run. They are not in a Set, because V8 chains the
 * tables that a Set outgrows, which carries all that passes through a long-lived one into the old generation.
 */
export class Holdings {
  readonly #items: Item[] = [];
  readonly #executions: Array<Execution | undefined> = [];

  get size(): number {
    return this.#items.length;
  }

  get items(): Item[] {
    return [...this.#items];
  }

  get running(): Execution[] {
    return this.#executions.filter((execution) => execution !== undefined);
  }

  add(item: Item): void {
    item.place = this.#items.push(item) - 1;
    this.#executions.push(undefined);
  }

  setExecution({ place }: Item, execution: Execution | undefined): void {
    this.#executions[place as number] = execution;
  }

  delete(claim: Claim & Pick<Item, "place">): void {
    const { place } = claim;
    if (place === undefined || this.#items[place] !== claim) return;
    const last = this.#items.pop() as Item;
    const execution = this.#executions.pop();
    if (last === claim) return;
    last.place = place;
    this.#items[place] = last;
    this.#executions[place] = execution;
  }
}
