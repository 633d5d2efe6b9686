/** The named queue of a workflow that names none. It is not in contract.ts, all of whose exports are public. */
export const DEFAULT_QUEUE = "default";
