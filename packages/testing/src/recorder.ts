import type { Ctx, Headers, Outcome, Plugin, Send } from "@scallion/kernel";
import { orNothing } from "@scallion/runtime";

/** A job, run, message, event or signal that was sent. */
export interface SentRecord<Input = unknown> {
  readonly kind: Send["kind"];
  readonly name: string;
  readonly id: string;
  readonly input: Input;
  readonly headers: Headers;
  readonly metadata: unknown;
  /** Such as `key`, or `delay` in milliseconds. */
  readonly options: Record<string, unknown>;
  /** By the test's clock. */
  readonly at: Date;
}

/** An attempt or a resume that has ended. */
export interface AttemptRecord<Input = unknown> extends Pick<Ctx, "kind" | "name" | "id" | "attempt"> {
  /** Undefined if it could not be decoded. */
  readonly input: Input;
  /** The consumer group, if it is a message. */
  readonly group: string | undefined;
  readonly outcome: Outcome;
  readonly error: unknown;
  /** By the test's clock. */
  readonly at: Date;
}

export interface Named {
  readonly kind: string;
  readonly name: string;
}

const keyOf = ({ kind, name }: Named, id: string) => JSON.stringify([kind, name, id]);

/** The records of one contract, or all of them. */
export function only<Record extends Named>(records: readonly Record[], contract: Named | undefined): Record[] {
  const kind = contract?.kind === "stream" ? "message" : contract?.kind;
  return records.filter((record) => !contract || (record.kind === kind && record.name === contract.name));
}

/** Keeps what was sent and how each attempt ended. It has no `onError`, which would silence the log of failures. */
export class Recorder implements Plugin {
  readonly name = "testing:recorder";
  readonly sent: SentRecord[] = [];
  readonly attempts: AttemptRecord[] = [];
  readonly #now: () => Date;
  readonly #known = new Set<string>();
  readonly #inMemory = new Set<string>();

  constructor(now: () => Date) {
    this.#now = now;
  }

  /** The store has taken this for new work, although its id may have been used before. */
  expectNew(work: Named, id: string): void {
    this.#known.delete(keyOf(work, id));
  }

  /** A store in memory has this, so it is in no transaction. */
  confirm(work: Named, id: string): void {
    this.#inMemory.add(keyOf(work, id));
  }

  /** A transaction has begun. It has the database to itself, so all that goes there until it ends is its own. */
  mark(): () => void {
    const start = this.sent.length;
    return () => {
      for (const record of this.sent.splice(start)) {
        if (this.#inMemory.has(keyOf(record, record.id))) this.sent.push(record);
        else this.#known.delete(keyOf(record, record.id));
      }
    };
  }

  afterSend(send: Send, id: string): void {
    const { kind, name, input, headers, metadata, options } = send;
    if (this.#known.has(keyOf(send, id))) return;
    this.#known.add(keyOf(send, id));
    this.sent.push({ kind, name, id, input, headers, metadata, options, at: this.#now() });
  }

  afterProcessed(ctx: Ctx & { group?: string }, error: unknown): void {
    const { kind, name, id, attempt, group } = ctx;
    const [input, outcome] = [orNothing(() => ctx.input), ctx.outcome as Outcome];
    this.attempts.push({ kind, name, id, attempt, input, group, outcome, error, at: this.#now() });
  }
}
