import type { Logger } from "@scallion/kernel";

const line =
  (level: "info" | "warn" | "error") =>
  (first: object | string, message = ""): void => {
    // A fixed format string, so that a `%` in someone's text stays a `%`.
    if (typeof first === "string") console[level]("[scallion] %s", first);
    else console[level]("[scallion] %s %O", message, first);
  };

export const consoleLogger: Logger = { debug() {}, info: line("info"), warn: line("warn"), error: line("error") };
