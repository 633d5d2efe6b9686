import type { Context } from "@opentelemetry/api";

/**
 * A context with one value laid over another context. The API's own copies a Map and makes three closures for each
 * value that is set, which with sampling off is much of what a span costs.
 */
export class Overlay implements Context {
  readonly #beneath: Context;
  readonly #key: symbol | undefined;
  readonly #value: unknown;

  constructor(beneath: Context, key?: symbol, value?: unknown) {
    this.#beneath = beneath;
    this.#key = key;
    this.#value = value;
  }

  static over(context: Context): Context {
    return context instanceof Overlay ? context : new Overlay(context);
  }

  getValue(key: symbol): unknown {
    return key === this.#key ? this.#value : this.#beneath.getValue(key);
  }

  setValue(key: symbol, value: unknown): Context {
    if (this.#key === undefined || key === this.#key) return new Overlay(this.#beneath, key, value);
    return new Overlay(this.#beneath.setValue(this.#key, this.#value), key, value);
  }

  deleteValue(key: symbol): Context {
    const beneath = this.#beneath.deleteValue(key);
    return key === this.#key ? beneath : new Overlay(beneath, this.#key, this.#value);
  }
}
