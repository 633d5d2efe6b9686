import { randomBytes } from "node:crypto";

const RANDOM_DIGITS = 15;
let digits = "";
let used = 0;
let clock = { now: 0, text: "" };

/** 24 characters that sort by time, which keeps indexes compact, and end in 60 random bits. */
export function newId(): string {
  if (used + RANDOM_DIGITS > digits.length) {
    digits = randomBytes(2048).toString("hex");
    used = 0;
  }
  used += RANDOM_DIGITS;
  const now = Date.now();
  if (now !== clock.now) clock = { now, text: now.toString(36).padStart(9, "0") };
  return clock.text + digits.slice(used - RANDOM_DIGITS, used);
}
