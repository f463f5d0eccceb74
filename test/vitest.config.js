import { defineConfig } from "vitest/config";

const SLOW = "test/**/*.slow.test.ts";

// `--mode slow` runs what takes long or needs privileges, and nothing else.
export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === "slow" ? { include: [SLOW] } : { include: ["test/**/*.test.ts"], exclude: [SLOW] }),
    // The default leaves one core idle. Slow tests run alone: they load the machine, and some watch deadlines.
    maxWorkers: mode === "slow" ? 1 : "100%",
    // Files share a process, or each would load and warm up the whole node again. So a test must undo what it patches.
    isolate: mode === "slow",
    testTimeout: mode === "slow" ? 300_000 : 60_000,
    hookTimeout: mode === "slow" ? 300_000 : 60_000,
  },
}));
