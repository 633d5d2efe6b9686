export type { Batch, BatchItem } from "./batch.ts";
export type { Ctx, Headers, Kind, Outcome } from "./context.ts";
export { current } from "./current.ts";
export {
  CancelledError,
  CrashedError,
  type Duration,
  ExpiredError,
  NotFoundError,
  PermanentError,
  ReleasedError,
  Retry,
  ScallionError,
  SendUncertainError,
  Skip,
  StoreError,
  TimeoutError,
  UsageError,
  ValidationError,
  WaitTimeoutError,
} from "./errors.ts";
export type { Logger } from "./logger.ts";
export type { Extension, Middleware, Next, Passed } from "./middleware.ts";
export { BaseMiddleware, type EngineInfo, type Failure, type Plugin, type StepInfo } from "./plugin.ts";
export type { Schema } from "./schema.ts";
export { onEnqueue, type PublishCommand, type Send, type SendCommand } from "./send.ts";
