import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

const SLOW = "test/**/*.slow.test.ts";

const isSimulation = ({ moduleId }) => Number(moduleId.endsWith("/seeds.test.ts"));

/** On a fresh clone Vitest goes by the size of a file, and would leave the longest test to run alone at the end. */
class SimulationFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => isSimulation(b) - isSimulation(a));
  }
}

// `--mode slow` runs what takes long or needs privileges, and nothing else.
export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === "slow" ? { include: [SLOW] } : { include: ["test/**/*.test.ts"], exclude: [SLOW] }),
    // The default leaves one core idle. Slow tests run alone: they load the machine, and some watch deadlines.
    maxWorkers: mode === "slow" ? 1 : "100%",
    // Files share a process, or each would load and warm up the whole node again. So a test must undo what it patches.
    isolate: mode === "slow",
    sequence: { sequencer: SimulationFirst },
    testTimeout: mode === "slow" ? 300_000 : 60_000,
    hookTimeout: mode === "slow" ? 300_000 : 60_000,
  },
}));
