export { Alarm } from "./alarm.ts";
export { Batcher, type Receiver } from "./batcher.ts";
export { type Call, Courier, Interruption, pauseAfter } from "./calls.ts";
export { DeadLetters, type DeadRecord, type Shelf } from "./dead-letters.ts";
export { Engine } from "./engine.ts";
export * from "./flow.ts";
export { Handle, type Registry, resultOptions } from "./handle.ts";
export { newId } from "./ids.ts";
export * from "./info.ts";
export * from "./inlet.ts";
export type { Add, Intake, NewWork, Order, Original } from "./intake.ts";
export { isolated } from "./isolation/isolated.ts";
export { consoleLogger } from "./logger.ts";
export { looped } from "./looped.ts";
export * from "./options.ts";
export * from "./paging.ts";
export type { Placement, PlacementOptions } from "./placement.ts";
export type { Standing } from "./results.ts";
export { retryDelay } from "./retry.ts";
export type { ScheduleOptions, Scheduler, Schedules } from "./schedules/schedules.ts";
export type { DueSchedules, ScheduleStore, StoredSchedule, Tick } from "./schedules/store.ts";
export { envelopeFor, type SendContract, type Sender } from "./sender.ts";
export * from "./server.ts";
export { STATUSES, type Stats, type Status, toStats } from "./status.ts";
export { Conditions, coalesced, detached, once, within } from "./timing.ts";
export type { Codec } from "./values/codec.ts";
export { orNothing } from "./values/or-nothing.ts";
export { type Envelope, Serializer } from "./values/serializer.ts";
export * from "./work-engine.ts";
export { ClaimedItem, Consignment } from "./worker/consignment.ts";
export { ABORT_GRACE, type Charge, Execution, type Route } from "./worker/execution.ts";
export {
  type BatchHandler,
  type BatchOptions,
  type BatchSettings,
  batchOptions,
  batchSupply,
} from "./worker/gatherer.ts";
export { Lifeline } from "./worker/lifeline.ts";
export * from "./worker/source.ts";
export { type Opened, type Supply, stopOptions, type Worker } from "./worker/worker.ts";
