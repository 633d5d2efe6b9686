import { Attempt, BUILT_IN_KEYS, hooksOf, toPlugin } from "../dist/engine.js";

const silent = { debug() {}, info() {}, warn() {}, error() {} };

export const hooksFor = (extensions) => hooksOf(extensions.map(toPlugin));

/** The least that an engine does: one attempt, with no store behind it. */
export function begin(extensions, handle, { onAbort = "reject", timeout } = {}) {
  const delivery = { kind: "task", id: "1", name: "work", queue: "q", attempt: 1, headers: {}, logger: silent };
  const assignment = { ...delivery, timeout, handle, decode: () => "input", validate: (input) => input };
  const attempt = new Attempt(assignment, hooksFor(extensions), { onAbort, reserved: new Set(BUILT_IN_KEYS) });
  const endings = [];
  const ended = new Promise((resolve) => attempt.run((ending) => resolve(endings[endings.push(ending) - 1])));
  return { attempt, ended, endings };
}

export async function ticks(count) {
  for (let tick = 0; tick < count; tick++) await undefined;
}

export const seeded = (numRuns) => ({ seed: Number(process.env.SEED ?? 2027), numRuns });
