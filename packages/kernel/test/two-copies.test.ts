import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { skippedByBatches } from "../dist/engine.js";
import * as own from "../dist/index.js";
import { begin, hooksFor } from "./support.ts";

const folder = mkdtempSync(join(tmpdir(), "kernel-copy-"));
for (const part of ["dist", "package.json"])
  cpSync(new URL(`../${part}`, import.meta.url), join(folder, part), { recursive: true });
const other = createRequire(import.meta.url)(join(folder, "dist/index.js"));
afterAll(() => rmSync(folder, { recursive: true }));

test("errors are recognised across copies, by class and not by name", () => {
  class Declined extends other.PermanentError {}
  expect(other.PermanentError).not.toBe(own.PermanentError);
  expect(new Declined()).toBeInstanceOf(own.PermanentError);
  expect(new other.PermanentError()).not.toBeInstanceOf(Declined);
  expect(new other.Retry()).not.toBeInstanceOf(own.PermanentError);
  expect(Object.assign(new Error(), { name: "PermanentError" })).not.toBeInstanceOf(own.PermanentError);
});

test("current() of one copy gives the ctx of the other", async () => {
  const { attempt, ended } = begin([], async () => other.current());
  expect((await ended).value).toBe(attempt.ctx);
  expect(other.current()).toBeUndefined();
});

test("what a plugin inherits from the other copy's BaseMiddleware is no hook of its own", () => {
  class Guard extends other.BaseMiddleware {
    required = true;
    aroundAttempt(_ctx, next) {
      return next();
    }
  }
  expect(() => skippedByBatches([new Guard()])).toThrow('"Guard" is required');
  expect(hooksFor([new Guard()])).toMatchObject({ aroundAttempt: [expect.any(Function)], onError: [] });
});
