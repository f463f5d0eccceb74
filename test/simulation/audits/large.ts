import { PREFIX } from "../../../src/store/keys.js";
import type { Simulation } from "../simulation.js";

/**
 * Only a fault leaves part of a large body behind, to be swept later. Otherwise its sender withdraws it, a moment after
 * the message has gone another way. That nothing else leaks is for `stores` to see.
 */
export function partLeftBehind(simulation: Simulation): string | undefined {
  for (const { node, disk } of simulation.history.faults === 0 ? simulation.sites : []) {
    const key = [...disk.contents.keys()].find((each) => each.startsWith(PREFIX.staged));
    if (key) return `${node} has left ${key} behind.`;
  }
  return undefined;
}
