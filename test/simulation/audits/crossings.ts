import { planOf } from "../../../src/routing/plan.js";
import type { Audit } from "../simulation.js";
import { audienceOf } from "./audience.js";
import { describe } from "./describe.js";

/** A message crosses only the links that lead to somebody who wants it and, unless a fault is in its way, each once. */
export const crossings: Audit = (simulation) => {
  const { history, topology, wiretap } = simulation;
  const routes = new Map(simulation.sites.map(({ node }) => [node, planOf(topology, node).routes]));
  const linksTo = (from: string, destination: string): string[] => {
    const via = routes.get(from)?.get(destination)?.via;
    return via ? [`${from}-${via}`, ...linksTo(via, destination)] : [];
  };
  const journeys = [
    ...history.sends.map((send) => ({ send, nodes: [send.node], undisturbed: false })),
    ...history.publications.map((send) => ({
      ...send,
      send,
      nodes: [...audienceOf(simulation, send).nodes],
    })),
  ];
  for (const { send, nodes, undisturbed } of journeys) {
    const crossed = wiretap.crossingsOf(send.answer?.id ?? "").map(({ from, to }) => `${from}-${to}`);
    const needed = new Set(nodes.flatMap((node) => linksTo(send.origin, node)));
    const strayed = !history.rerouted && crossed.some((link) => !needed.has(link));
    const repeated = (undisturbed || history.faults === 0) && new Set(crossed).size < crossed.length;
    if (strayed || repeated)
      simulation.violation("wasted", `${describe(send)} crossed ${crossed.join(", ")}`);
  }
};
