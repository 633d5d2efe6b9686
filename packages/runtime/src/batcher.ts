import { SendUncertainError, StoreError } from "@scallion/kernel";
import { Conditions, coalesced } from "./timing.ts";

export interface BatcherOptions<Item, Reply> {
  /** Stores the items in one round trip, and gives a reply for each. An `Error` among them fails its item alone. */
  write(items: Item[]): Promise<ReadonlyArray<Reply | Error>>;
  size(item: Item): number;
  /** Whether an item must not overtake earlier ones like it, as a resend or a second connection could make it. */
  keepsOrder?(item: Item): boolean;
  maxItems?: number;
  maxSize?: number;
  maxInFlight?: number;
  /** How many items it takes for a batch to go while another is in flight. */
  leastBeside?: number;
}

/** Hears how a write went. Neither method may throw. */
export interface Receiver<Reply> {
  onReply(reply: Reply): void;
  onFailure(error: unknown): void;
}

// These two are no literals, for the reason that `ClaimedItem` gives.
class Promised<Reply> implements Receiver<Reply> {
  onReply!: (reply: Reply) => void;
  onFailure!: (error: unknown) => void;
  readonly promise = new Promise<Reply>((resolve, reject) => {
    this.onReply = resolve;
    this.onFailure = reject;
  });
}

class Entry<Item, Reply> {
  readonly item: Item;
  readonly size: number;
  readonly receiver: Receiver<Reply>;

  constructor(item: Item, size: number, receiver: Receiver<Reply>) {
    this.item = item;
    this.size = size;
    this.receiver = receiver;
  }
}

const WORTH_HALVING = 64;
const MOST_WAITING_MIB = 256;
/** About what a waiting send keeps on the heap besides its text. */
const OVERHEAD = 512;

/** Writes that are ready together share a round trip. There is no timer: a lone one goes at once. */
export class Batcher<Item, Reply> {
  readonly #options: Required<BatcherOptions<Item, Reply>>;
  readonly #flushSoon = coalesced(() => this.#flush());
  readonly #conditions = new Conditions();
  #queue: Entry<Item, Reply>[] = [];
  #head = 0;
  #inFlight = 0;
  #waitingBytes = 0;
  /** Judged only at a flush, so that what is added together, as a bulk call is, is taken or refused together. */
  #full = false;
  #lastInOrder: Promise<unknown> | undefined;

  constructor(options: BatcherOptions<Item, Reply>) {
    // Two in flight keep both sides busy: one is being built while the server works on the other.
    this.#options = {
      maxItems: 1000,
      maxSize: 4 * 1024 * 1024,
      maxInFlight: 2,
      leastBeside: 1,
      keepsOrder: () => false,
      ...options,
    };
  }

  add(item: Item): Promise<Reply> {
    const receiver = new Promised<Reply>();
    this.submit(item, receiver);
    return receiver.promise;
  }

  /** As `add`, with no promise. `receiver` is called outside the caller's async context. */
  submit(item: Item, receiver: Receiver<Reply>): void {
    if (this.#full) {
      const cause = `over ${MOST_WAITING_MIB} MiB of earlier sends are waiting for the server`;
      receiver.onFailure(new StoreError(`Not sent: ${cause}. Await those, then send again`));
      return;
    }
    const size = this.#options.size(item);
    this.#waitingBytes += size + OVERHEAD;
    this.#flushSoon();
    this.#queue.push(new Entry(item, size, receiver));
  }

  /** Resolves once every item that was added has its answer. */
  idle(): Promise<void> {
    return this.#conditions.until(() => this.#inFlight === 0 && this.#queue.length === 0);
  }

  #flush(): void {
    const { maxInFlight, leastBeside } = this.#options;
    while (this.#inFlight < maxInFlight && this.#queue.length - this.#head >= (this.#inFlight > 0 ? leastBeside : 1))
      void this.#send(this.#take());
    this.#full = this.#waitingBytes > MOST_WAITING_MIB * 2 ** 20;
    this.#conditions.check();
  }

  #take(): Entry<Item, Reply>[] {
    const { maxSize, maxInFlight, leastBeside } = this.#options;
    const waiting = this.#queue.length - this.#head;
    // Callers that were answered together come back together. In two halves, one works while the other is away.
    const halves = this.#inFlight === 0 && maxInFlight > 1 && waiting >= Math.max(WORTH_HALVING, 2 * leastBeside);
    const maxItems = Math.min(this.#options.maxItems, halves ? Math.ceil(waiting / 2) : waiting);
    const batch: Entry<Item, Reply>[] = [];
    for (let total = 0; this.#head < this.#queue.length && batch.length < maxItems; this.#head++) {
      const entry = this.#queue[this.#head] as Entry<Item, Reply>;
      total += entry.size;
      if (total > maxSize && batch.length > 0) break;
      batch.push(entry);
      this.#waitingBytes -= entry.size + OVERHEAD;
    }
    if (this.#head * 2 >= this.#queue.length) this.#compact();
    return batch;
  }

  #compact(): void {
    this.#queue = this.#queue.slice(this.#head);
    this.#head = 0;
  }

  async #send(batch: Entry<Item, Reply>[]): Promise<void> {
    this.#inFlight++;
    let replies: ReadonlyArray<Reply | Error> | undefined;
    try {
      replies = await this.#write(batch.map((entry) => entry.item));
    } catch (error) {
      for (const { receiver } of batch) receiver.onFailure(error);
      if (error instanceof SendUncertainError) this.#refuseQueued(error);
    }
    if (replies) this.#answer(batch, replies);
    this.#inFlight--;
    const waiting = this.#queue.length - this.#head;
    // Those just answered may be on their way back, and would otherwise always be a batch behind these few.
    if (waiting > 0 && waiting < this.#options.leastBeside) setImmediate(this.#flushSoon);
    else this.#flushSoon();
  }

  #answer(batch: readonly Entry<Item, Reply>[], replies: ReadonlyArray<Reply | Error>): void {
    batch.forEach(({ receiver }, index) => {
      const reply = replies[index] as Reply | Error;
      if (reply instanceof Error) receiver.onFailure(reply);
      else receiver.onReply(reply);
    });
  }

  #write(items: Item[]): Promise<ReadonlyArray<Reply | Error>> {
    const { write, keepsOrder } = this.#options;
    if (!items.some(keepsOrder)) return write(items);
    const refuse = (error: unknown) =>
      error instanceof SendUncertainError ? Promise.reject(notSent(error)) : write(items);
    const written = this.#lastInOrder?.then(() => write(items), refuse) ?? write(items);
    const forget = () => {
      if (this.#lastInOrder === written) this.#lastInOrder = undefined;
    };
    this.#lastInOrder = written;
    written.then(forget, forget);
    return written;
  }

  /** In an outage, what waits behind a lost batch fails with it, rather than waiting out a deadline for each batch. */
  #refuseQueued(cause: SendUncertainError): void {
    const error = notSent(cause);
    this.#compact();
    this.#waitingBytes = 0;
    for (const { receiver } of this.#queue.splice(0)) receiver.onFailure(error);
  }
}

function notSent({ cause }: SendUncertainError): StoreError {
  return new StoreError("Not sent: the server has stopped answering", { cause });
}
