import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { routingTable } from "../../src/routing/routing-table.js";
import { PREFIX } from "../../src/store/keys.js";
import type { Topology } from "../../src/topology/topology.js";
import type { Dice } from "./dice.js";
import { ownFile } from "./own-file.js";
import type { Simulation } from "./simulation.js";

export function withAutoRouting<Drawn extends { nodes: Record<string, object> }>(
  file: Drawn,
  dice: Dice,
): Drawn {
  const hasWrittenRoutes = Object.values(file.nodes).some((node) => "routes" in node);
  return !hasWrittenRoutes && dice.chance(0.3) ? { ...file, routing: "auto" } : file;
}

/**
 * Under automatic routing, either every site has the whole file and the storm meets them as they learn, or each has
 * only its own and the storm waits until they have.
 */
export async function startSites(simulation: Simulation, dice: Dice): Promise<void> {
  const { topology, sites, history } = simulation;
  const isAuto = topology.routing === "auto";
  const arePartial = isAuto && dice.chance(0.7);
  if (arePartial) for (const site of sites) site.topology = ownFile(topology, site.node);
  await Promise.all(sites.map((site) => site.start()));
  history.learning = isAuto && !arePartial;
  if (!arePartial) return;
  const hasLearned = ({ disk }: (typeof sites)[number]): boolean =>
    sites.every(({ node }) => disk.contents.has(PREFIX.directory + node));
  if (!(await simulation.within(60_000, () => sites.every(hasLearned))))
    return simulation.violation("stuck", "The nodes have not learned of each other.");
  for (const { host } of sites) {
    const { routes } = await simulation.ask(host, AdminService.method.listRoutes, {});
    const derived = routingTable(topology, host);
    if (routes.length !== derived.size) simulation.violation("stuck", `${host} has ${routes.length} routes.`);
  }
}

/** The whole file in place of a node's own part of it. One that is whole already may have changed since, and stays. */
export function widened(file: Topology, whole: Topology): Topology {
  const isPartial =
    file.links.length < whole.links.length ||
    [...file.nodes].some(([name, node]) => whole.nodes.get(name) !== node);
  return isPartial ? whole : file;
}
