import { defineConfig } from "vitest/config";

const SLOW = "test/**/*.slow.test.ts";

// `--mode slow` runs what takes long or needs privileges, and nothing else.
export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === "slow" ? { include: [SLOW] } : { include: ["test/**/*.test.ts"], exclude: [SLOW] }),
    // The default leaves one core idle. Slow tests run alone: they load the machine, and some watch deadlines.
    maxWorkers: mode === "slow" ? 1 : "100%",
    testTimeout: mode === "slow" ? 300_000 : 60_000,
    hookTimeout: mode === "slow" ? 300_000 : 60_000,
  },
}));
