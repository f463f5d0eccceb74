import { describe } from "vitest";
import { systemClock } from "../../src/model/clock.js";
import { levelDisk } from "../../src/store/level/disk.js";
import { MemoryDisk } from "../../src/store/memory-disk.js";
import { scratchDirectory } from "../support/stores.js";
import { testContract } from "./contract.js";

// PostgreSQL takes the same tests in postgres.slow.test.ts.
describe.each([
  ["LevelDB", () => levelDisk(scratchDirectory())],
  ["memory", () => new MemoryDisk(systemClock)],
])("a store in %s", (_, newDisk) => testContract(newDisk));
