export { carry, type Storage } from "./carry.ts";
export { giveHeaders, type Incoming, requestHeaders, requestId, takeHeaders } from "./edge.ts";
