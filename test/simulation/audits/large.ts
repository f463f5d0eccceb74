import { PREFIX } from "../../../src/store/keys.js";
import type { Audit } from "../simulation.js";

/** Only a fault leaves part of a large body behind, to be swept later. That nothing else leaks is for `stores` to see. */
export const noParts: Audit = (simulation) => {
  for (const { node, disk } of simulation.history.faults === 0 ? simulation.sites : []) {
    for (const key of disk.contents.keys()) {
      if (key.startsWith(PREFIX.staged)) simulation.violation("store", `${node} has left ${key} behind.`);
    }
  }
};
