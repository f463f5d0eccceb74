import type { Audit } from "../simulation.js";
import type { Crossing } from "../wiretap.js";
import { audienceOf } from "./audience.js";
import { describe } from "./describe.js";
import { hopsAllowed, metChangeOfRoute } from "./failovers.js";

/** A message crosses only the links that lead to somebody who wants it and, unless a fault is in its way, each once. */
export const crossings: Audit = (simulation) => {
  const { history, wiretap } = simulation;
  const allowed = hopsAllowed(simulation);
  const isOnRoute = ({ from, to, atMs }: Crossing, node: string): boolean =>
    history.rerouted || history.learning || allowed(from, node, atMs).has(to);
  const hasWrittenRoutes = [...simulation.topology.nodes.values()].some(({ routes }) => routes.size > 0);
  const journeys = [
    ...history.sends.map((send) => ({ send, nodes: [send.node], undisturbed: false })),
    ...history.publications.map((send) => ({
      ...send,
      send,
      nodes: [...audienceOf(simulation, send).nodes],
    })),
  ];
  for (const { send, nodes, undisturbed } of journeys) {
    const all = wiretap.crossingsOf(send.answer?.id ?? "");
    const crossed = all.map(({ from, to }) => `${from}-${to}`);
    const strayed = all.some((each) =>
      each.nodes.some((node) => !nodes.includes(node) || !isOnRoute(each, node)),
    );
    const repeated =
      (undisturbed || history.faults === 0) &&
      new Set(crossed).size < crossed.length &&
      !metChangeOfRoute(simulation, send, all) &&
      !(hasWrittenRoutes && metAgain(all));
    if (strayed || repeated)
      simulation.violation("wasted", `${describe(send)} crossed ${crossed.join(", ")}`);
  }
};

/** Whether copies that had parted came to one node from two sides. Each then goes on by itself. */
function metAgain(all: readonly Crossing[]): boolean {
  return all.some((one) => all.some((other) => other.to === one.to && other.from !== one.from));
}
