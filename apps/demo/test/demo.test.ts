import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, inject, test } from "vitest";

test("the demo serves every order, recovers from the failed charge, and shows one trace", async () => {
  const { redis, postgres } = inject("addresses");
  const main = fileURLToPath(new URL("../dist/main.js", import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [main], {
    env: { REDIS_URL: redis, DATABASE_URL: postgres },
  });
  const [, effects, trace] = stdout.split("\n\n");
  const [heading, ...tree] = trace.trim().split("\n");

  for (const order of ["acme order-1", "acme order-2", "globex order-3"]) {
    expect(effects.match(new RegExp(`(?<=${order}: )\\w+`, "g"))).toEqual(["invoiced", "mailed", "shipped"]);
  }
  for (const span of [
    "step charge (Error)",
    "process checkout (completed)",
    "process send-receipt (completed)",
    "(billing, completed)",
    "(shipping, completed)",
  ]) {
    expect(trace).toContain(span);
  }
  expect(new Set(tree.map((line) => line.slice(-8)))).toEqual(new Set([heading.match(/[0-9a-f]{8}/)[0]]));
});
