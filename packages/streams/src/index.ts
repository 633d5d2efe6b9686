export * from "@scallion/kernel";
export type * from "@scallion/runtime/types";
export { BaseMiddleware } from "./base-middleware.ts";
export { type Broker, createBroker, type Publishable } from "./broker.ts";
export { defineStream, type EntryCodec, type RawMessage, type Stream, type StreamOptions } from "./contract.ts";
export type { MessageCtx } from "./execution.ts";
export type { Group } from "./group.ts";
export { type IdempotentOptions, idempotent } from "./idempotent.ts";
export type { Position } from "./ids.ts";
export type {
  AckPolicy,
  BrokerOptions,
  MessageSpec,
  PublishManyOptions,
  PublishOptions,
  SubscribeOptions,
} from "./options.ts";
export type { Published } from "./publisher.ts";
export type { BrowseOptions, MessageInfo, TailOptions, TrackedMessage } from "./reading.ts";
export type { BrokerSends } from "./sends.ts";
export type { Delivery, GroupActivity } from "./standings.ts";
export type { GroupStats } from "./store.ts";
export { AckMessage, NackMessage, RejectMessage } from "./verdicts.ts";
