// What the supervisor and its worker processes tell each other.
import type { Health, WorkOptions } from "@scallion/sdk";

/** A worker process gets them as its argument. */
export interface Orders {
  readonly module: string;
  readonly options: WorkOptions;
  readonly drain: boolean;
  /** In milliseconds. */
  readonly timeout: number;
  /** Whether anyone can ask for metrics. */
  readonly measure: boolean;
}

export interface Answers {
  /** Of each app or engine that the module exports. */
  health: Health[];
  /** In the JSON form of prom-client. */
  metrics: object[];
  backlog: object[];
}

export type ToWorker = { type: "stop" } | { type: "ask"; number: number; topic: keyof Answers };

export type ToSupervisor =
  | { type: "loaded" | "ready" | "drained" }
  | { type: "stopped"; abandoned: readonly string[] }
  | { type: "failed"; message: string; exitCode: number }
  | { type: "answer"; number: number; answer: Answers[keyof Answers] | undefined };
