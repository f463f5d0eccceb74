import { TopologyService } from "../../../src/gen/hopmq/v1/topology_pb.js";
import type { Fault, Simulation } from "../simulation.js";
import type { Line } from "../world.js";

/** A site's file changes in nothing that the audits go by, and its node takes that up among whatever else goes on. */
export const reload: Fault = async (simulation, dice) => {
  await simulation.moment(dice);
  const site = dice.pick(simulation.sites);
  const { getTopology, reload: method } = TopologyService.method;
  site.topology = { ...site.topology, digest: String(dice.between(0, 1e12)) };
  simulation.note(site.host, "The node is told to reload.");
  await simulation.insist(() => simulation.ask(site.host, method, {}));
  while ((await simulation.insist(() => simulation.ask(site.host, getTopology, {}))).unsettled)
    await simulation.clock.sleep(200);
};

/** A reload ends a run as a stop does, so the store is judged as that run left it. */
export function noteReload(simulation: Simulation, { host, text }: Line): void {
  if (!text.includes(" now runs ")) return;
  const { node, disk } = simulation.site(host);
  simulation.remains.push({ node, contents: disk.snapshot() });
}
