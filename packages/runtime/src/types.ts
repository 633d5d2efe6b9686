// The types from this package that users meet, for each engine to export.
export type { DeadLetter, DeadLetterFilter, DeadLetters } from "./dead-letters.ts";
export type { Health } from "./engine.ts";
export type { Backoff, HandlerOptions, Limits, RetryOptions, SendOptions, WorkOptions } from "./options.ts";
export type { Stats, Status } from "./results.ts";
export type { Codec } from "./values/codec.ts";
export type { StopOptions, Stopped, Worker } from "./worker/worker.ts";
