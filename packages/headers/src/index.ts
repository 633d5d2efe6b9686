export { type CarriedStorage, carry } from "./carry.ts";
export { giveHeaders, type IncomingHeaders, requestHeaders, requestId, takeHeaders } from "./edge.ts";
