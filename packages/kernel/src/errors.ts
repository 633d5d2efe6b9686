/** Anything that takes a duration takes milliseconds, or a string such as "250ms", "5s", "1h" or "30d". */
export type Duration = number | `${number}${"ms" | "s" | "m" | "h" | "d"}`;

const brands = new WeakMap<object, symbol>();

/** Names a class, and makes `instanceof` recognise its instances from any copy of the package. */
export function brand(type: { prototype: Error }, name: string): void {
  const mark = Symbol.for(`scallion.error.${name}`);
  brands.set(type, mark);
  Object.defineProperties(type.prototype, {
    name: { value: name, writable: true, configurable: true },
    [mark]: { value: true },
  });
}

/** The base of every error that Scallion defines. */
export class ScallionError extends Error {
  static {
    brand(ScallionError, "ScallionError");
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: `this` is the subclass that is being tested for
    const [type, mark] = [this, brands.get(this)];
    if (typeof value !== "object" || value === null) return false;
    return mark ? mark in value : Object.prototype.isPrototypeOf.call(type.prototype, value);
  }
}

/** Throw it to fail work for good, skipping the retries that are left. */
export class PermanentError extends ScallionError {
  static {
    brand(PermanentError, "PermanentError");
  }
}

/** Throw it to fail this attempt and pick the delay before the next one. */
export class Retry extends ScallionError {
  static {
    brand(Retry, "Retry");
  }

  readonly delay: Duration | undefined;

  constructor(options: { delay?: Duration; message?: string; cause?: unknown } = {}) {
    super(options.message ?? "The attempt asked to be retried", options);
    const stray = Object.keys(options).find((key) => !["delay", "message", "cause"].includes(key));
    if (stray !== undefined) throw new UsageError(`Invalid options for a retry: Unrecognized key: "${stray}"`);
    this.delay = options.delay;
  }
}

/** Throw it to end the attempt as completed, with no result. Outer middleware sees `next()` resolve. */
export class Skip extends ScallionError {
  static {
    brand(Skip, "Skip");
  }
}

/** A value does not match its schema, cannot be encoded or decoded, or is over a limit. Never retried. */
export class ValidationError extends PermanentError {
  static {
    brand(ValidationError, "ValidationError");
  }
}

/** The API was called in a way that cannot work: an unknown option, a duplicate name, a closed engine. */
export class UsageError extends ScallionError {
  static {
    brand(UsageError, "UsageError");
  }
}

/** A handler or step ran past its `timeout`. */
export class TimeoutError extends ScallionError {
  static {
    brand(TimeoutError, "TimeoutError");
  }
}

/** The work was cancelled. */
export class CancelledError extends ScallionError {
  static {
    brand(CancelledError, "CancelledError");
  }
}

/** The work was still waiting when its `expiresIn` had passed. */
export class ExpiredError extends ScallionError {
  static {
    brand(ExpiredError, "ExpiredError");
  }
}

/** The work was handed back, at shutdown or because its claim was lost. It will run again. */
export class ReleasedError extends ScallionError {
  static {
    brand(ReleasedError, "ReleasedError");
  }
}

/** The work was running each time its worker died, and is dead-lettered so that it kills no more. */
export class CrashedError extends ScallionError {
  static {
    brand(CrashedError, "CrashedError");
  }
}

/** A wait or a `result()` ran past its `timeout`. The work it waited for is unaffected. */
export class WaitTimeoutError extends ScallionError {
  static {
    brand(WaitTimeoutError, "WaitTimeoutError");
  }
}

/** No work has this id: it never existed, or its record was removed. */
export class NotFoundError extends ScallionError {
  static {
    brand(NotFoundError, "NotFoundError");
  }
}

/** The server could not be reached, or refused the call. From a send, it means that nothing was stored. */
export class StoreError extends ScallionError {
  static {
    brand(StoreError, "StoreError");
  }
}

/** A send missed its deadline, and may or may not be stored. Sending again under the same `id` is safe. */
export class SendUncertainError extends ScallionError {
  static {
    brand(SendUncertainError, "SendUncertainError");
  }
}
