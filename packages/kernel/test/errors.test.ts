import { expect, test } from "vitest";
import { Retry, UsageError } from "../dist/index.js";

test("a misspelt option of a retry is refused by name", () => {
  expect(() => new Retry({ dealy: "1m" })).toThrow(
    new UsageError('Invalid options for a retry: Unrecognized key: "dealy"'),
  );
  expect(new Retry({ delay: "1m", message: "later", cause: 1 })).toMatchObject({
    delay: "1m",
    message: "later",
    cause: 1,
  });
});
