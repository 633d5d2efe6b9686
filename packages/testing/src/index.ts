export {
  type MiddlewareRun,
  type RunHandlerOptions,
  type RunMiddlewareOptions,
  runHandler,
  runMiddleware,
} from "./alone.ts";
export type { AttemptRecord, SentRecord } from "./recorder.ts";
export type { StepReplacement } from "./steps.ts";
export type { TestStore } from "./stores.ts";
export { type TestApp, type TestAppOptions, type Testable, testApp } from "./test-app.ts";
