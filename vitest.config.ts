import { defineConfig } from "vitest/config";

const pooled = process.env.SCALLION_POSTGRES === "pgbouncer";

export default defineConfig({
  test: {
    include: [
      "{packages,apps,tooling}/*/test/**/*.test.ts",
      ...(pooled ? ["packages/workflow/test/pooler.matrix.ts"] : []),
    ],
    globalSetup: "tooling/harness/dist/global-setup.js",
    typecheck: { enabled: true, include: ["{packages,apps,tooling}/*/test/**/*.test-d.ts"] },
    // Tests run against the built packages, as Node itself loads them.
    server: { deps: { external: [/\/packages\/[^/]+\/dist\//] } },
    // Most of a test's time is spent waiting for a server, so more files than cores can run at once.
    maxWorkers: 4,
    // Behind a pooler, everything that a notification would announce waits for a poll.
    testTimeout: pooled ? 180_000 : 60_000,
    hookTimeout: 60_000,
  },
});
