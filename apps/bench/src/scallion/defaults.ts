import type { Middleware } from "@scallion/kernel";

const passThrough = (): Middleware => async (_ctx, next) => await next();

/** All that Scallion is given. Everything else is at its default. */
export const middleware = [passThrough(), passThrough(), passThrough()] as const;
