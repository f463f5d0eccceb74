import type { Tenure } from "../history.js";
import { nameOf } from "../routing.js";
import type { Audit, Simulation } from "../simulation.js";
import { keepersOf } from "./excuses.js";
import { groupBy } from "./group-by.js";

/** In the end each node has the subscriptions and memberships that were added to it, and none that was removed. */
export const subscribed: Audit = (simulation) => {
  const found = new Map(
    simulation.inventories().flatMap(({ wants }) => wants.map((want) => [nameOf(want), want])),
  );
  const durable = simulation.history.tenures.filter(({ watcher }) => !watcher);
  for (const { host, text } of simulation.lines) {
    if (
      text.startsWith("The store was wiped") &&
      !simulation.history.replacements.some(({ node }) => node === host)
    )
      simulation.violation("resurrected", `${host} kept its disk, and yet says: ${text}`);
  }
  for (const [name, tenures] of groupBy(durable, nameOf)) {
    const last = tenures.at(-1);
    if (!last || !hasToHold(simulation, last)) continue;
    if (last.ending && found.has(name))
      simulation.violation("resurrected", `${name} was removed, and is back.`);
    if (!last.ending && found.get(name)?.where !== last.where)
      simulation.violation("unsubscribed", `${name} was added, and is gone or has an older filter.`);
  }
};

/**
 * A change outlasts the loss of its node's disk if a neighbour had the copy. A node that has yet to get its copy
 * back cannot remove what it does not know of, and takes the addition of what its backup has for no change.
 */
function hasToHold({ history }: Simulation, { node, askedAtMs, granted, ending, ended }: Tenure): boolean {
  const replacements = history.replacements.filter((replacement) => replacement.node === node);
  const answer = ending ? ended : granted;
  if (!answer) return false;
  if (!ending && answer.changed && replacements.every(({ atMs }) => atMs < askedAtMs)) return true;
  return replacements.every((each) => answer.atMs < each.atMs && keepersOf(history, each).length > 0);
}
