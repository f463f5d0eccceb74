import { TopologyService } from "../../src/gen/hopmq/v1/topology_pb.js";
import { pack } from "../../src/topology/pack.js";
import type { Topology } from "../../src/topology/topology.js";
import type { Story } from "./story.js";

export const { getTopology, pollTopologies, applyTopology, reload } = TopologyService.method;

export function stateOf(net: Story, host: string) {
  return net.ask(host, getTopology, { withWaiting: true });
}

/** Waits until these nodes run a topology, and have no more to decide about it. */
export async function untilRunning(net: Story, { digest }: Topology, ...hosts: string[]): Promise<void> {
  for (const host of hosts) {
    await net.until(async () => {
      const state = await stateOf(net, host).catch(() => undefined);
      return state?.digest === digest && !state.unsettled;
    });
  }
}

/** Edits a site's file, and reloads it. */
export async function reloadWith(net: Story, host: string, topology: Topology) {
  net.site(host).topology = topology;
  const answer = await net.ask(host, reload, {});
  await untilRunning(net, topology, host);
  return answer;
}

export function apply(net: Story, host: string, { text }: Topology) {
  return net.ask(host, applyTopology, { deflatedText: pack(text()) });
}
