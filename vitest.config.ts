import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["{packages,apps,tooling}/*/test/**/*.test.ts"],
    globalSetup: "tooling/harness/dist/global-setup.js",
    typecheck: { enabled: true, include: ["{packages,apps,tooling}/*/test/**/*.test-d.ts"] },
    // Tests run against the built packages, as Node itself loads them.
    server: { deps: { external: [/\/packages\/[^/]+\/dist\//] } },
    // Most of a test's time is spent waiting for a server, so more files than cores can run at once.
    maxWorkers: 4,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
