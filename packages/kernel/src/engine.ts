// What it takes to put an engine on the kernel. Applications need only the package's main entry.
export { type AbortOutcome, type Assignment, Attempt, type AttemptRules, type Ending } from "./attempt.ts";
export { runBatch, skippedByBatches } from "./batch.ts";
export { BUILT_IN_KEYS } from "./context.ts";
export { ambient, type Frame } from "./current.ts";
export { brand } from "./errors.ts";
export { type Hooks, hooksOf, toPlugin } from "./hooks.ts";
export { Lifecycle } from "./lifecycle.ts";
export type { AddsOf, InOrder, Listed, With, WithAll } from "./middleware.ts";
export { around, type Result } from "./onion.ts";
export { isThenable, type MaybePromise, orRejection } from "./promises.ts";
export { describeIssues, validate } from "./schema.ts";
export { sendAlone, sendTogether, type Transport } from "./send.ts";
