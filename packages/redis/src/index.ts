export { type Client, createClient } from "./client.ts";
export { hashTag, keyPart } from "./keys.ts";
export { Link } from "./link.ts";
export { keyPrefix, type RedisOptions, redisEngineOptions } from "./options.ts";
export { type BeatArgs, type BeatReply, Presence } from "./presence.ts";
export { binary, type LuaList, library, list, type Script, script } from "./script.ts";
export { type Format, type ShelfArgs, type ShelfPage, Space, type WithCall } from "./space.ts";
