import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

const root = fileURLToPath(new URL("../../..", import.meta.url));

/** Whether the project's lint rules let a file of one package import `specifier`. */
function allows(name, specifier) {
  const copy = mkdtempSync(join(tmpdir(), "layers-"));
  onTestFinished(() => rmSync(copy, { recursive: true }));
  for (const file of ["biome.json", ".gitignore"]) cpSync(join(root, file), join(copy, file));
  mkdirSync(join(copy, "packages", name, "src"), { recursive: true });
  writeFileSync(join(copy, "packages", name, "src/file.ts"), `export * from "${specifier}";\n`);
  const args = ["lint", "--only=style/noRestrictedImports", "packages"];
  return spawnSync(join(root, "node_modules/.bin/biome"), args, { cwd: copy }).status === 0;
}

test.each([
  ["kernel", "node:async_hooks", true],
  ["kernel", "./errors.ts", true],
  ["kernel", "node:fs", false],
  ["kernel", "zod", false],
  ["runtime", "@scallion/kernel/engine", true],
  ["runtime", "@scallion/redis", false],
  ["runtime", "ioredis", false],
  ["redis", "@scallion/queue", false],
  ["queue", "@scallion/redis", true],
  ["queue", "@scallion/streams", false],
  ["queue", "../../streams/src/broker.ts", false],
  ["queue", "postgres", false],
  ["workflow", "@scallion/redis", false],
  ["otel", "@scallion/runtime", false],
])("may %s import %s? %s", (name, specifier, expected) => {
  expect(allows(name, specifier)).toBe(expected);
});
