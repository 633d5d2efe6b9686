export interface Payload {
  /** Counts from 0, so that the worker can tell that it saw each item once. */
  readonly n: number;
  readonly padding: string;
}

/** What a row asks of its contestants. */
export interface Workload {
  readonly concurrency?: number;
  /** The size of a payload. Default 100. */
  readonly bytes?: number;
  readonly steps?: number;
  /** How many milliseconds each handler takes. */
  readonly busy?: number;
  /** One item in so many fails its first attempt, and is retried at once. */
  readonly failing?: number;
  /** Which of a contestant's ways of working to use. */
  readonly feature?: string;
  /** How many keys the items are spread over. */
  readonly keys?: number;
  /** Whether the database first gets a million sleeping runs and a million that have ended. */
  readonly crowded?: boolean;
  /** Whether Redis is a Cluster of three. */
  readonly cluster?: boolean;
  /** Whether each round trip takes a millisecond longer. */
  readonly distant?: boolean;
  /** The oldest Node that all its contestants run on. */
  readonly node?: number;
}

export interface Setup extends Workload {
  readonly redis: string;
  readonly postgres: string;
}

/** A library under test, as one process sees it. Its module exports `connect(setup)`, which gives this. */
export interface Client {
  /** With the feature "result", it also waits for the result. */
  send(payload: Payload): Promise<unknown>;
  sendMany(payloads: readonly Payload[]): Promise<unknown>;
  /**
   * Starts a worker, and gives the way to stop it once what it has handled is stored. Where an item has steps to take
   * before `handle`, it calls `begin` before those.
   */
  work(handle: (payload: Payload) => unknown, begin: () => void): Promise<() => Promise<unknown>>;
  /** How many items have no outcome stored, according to the server. */
  unfinished(): Promise<number>;
  /** The first 100 that are waiting. */
  list?(): Promise<readonly unknown[]>;
}
