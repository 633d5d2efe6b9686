export { Attempt, abortReason } from "./attempt.ts";
export { layer, work } from "./engines.ts";
export { call, type ErrorSchema } from "./failures.ts";
export { type EffectNext, type FailureOptions, handle, middleware, subscribe } from "./handlers.ts";
export { schema } from "./schema.ts";
export { type Step, type StepOptions, step } from "./step.ts";
