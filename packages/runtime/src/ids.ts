import { randomBytes } from "node:crypto";

const RANDOM_DIGITS = 15;
let digits = "";
let used = 0;

/** 24 characters that sort by time, which keeps indexes compact, and end in 60 random bits. */
export function newId(): string {
  if (used + RANDOM_DIGITS > digits.length) {
    digits = randomBytes(2048).toString("hex");
    used = 0;
  }
  used += RANDOM_DIGITS;
  return Date.now().toString(36).padStart(9, "0") + digits.slice(used - RANDOM_DIGITS, used);
}
