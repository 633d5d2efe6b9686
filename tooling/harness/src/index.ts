export * from "./cases.ts";
export * from "./embedded.ts";
export * from "./engines.ts";
export * from "./logger.ts";
export * from "./servers.ts";
export * from "./waiting.ts";
