import { formatEndpoint } from "../../model/endpoint.js";
import { plural, printable } from "../../model/text.js";
import { checkTopologyFile } from "../../routing/check-topology.js";
import { drawTopology } from "../../routing/draw-topology.js";
import type { DrawingFormat } from "../../routing/draw-topology.js";
import { routingTable } from "../../routing/routing-table.js";
import { loadTopology } from "../../topology/load-topology.js";
import { topologyError } from "../../topology/problems.js";
import { nodeNamed } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { print, printResult, toJson } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

export async function check(options: GlobalOptions): Promise<void> {
  const file = options.topology;
  const { topology, problems } = await checkTopologyFile(file);
  if (options.json) await print(toJson({ file, ok: topology !== undefined, problems }));
  if (topology === undefined) throw topologyError(problems);
  if (options.json) return;
  const { network, nodes, links } = topology;
  await print(
    `${printable(file)} has no mistakes: network ${network}, ${plural(nodes.size, "node")}, ${plural(links.length, "link")}.`,
  );
}

// The rest leave the routes unchecked, since they are how one finds out what is wrong with them.

export async function graph(options: GlobalOptions & { readonly format: DrawingFormat }): Promise<void> {
  const topology = await loadTopology(options.topology);
  const nodes = [...topology.nodes.values()].map(({ name, address, transit }) => ({
    name,
    address: address === undefined ? null : formatEndpoint(address),
    transit,
  }));
  const links = topology.links.map(({ from, to, cost }) => ({ from, to, cost }));
  await printResult(
    options,
    { network: topology.network, nodes, links },
    drawTopology(topology, options.format).trimEnd(),
  );
}

export async function routes(named: string, options: GlobalOptions): Promise<void> {
  const topology = await loadTopology(options.topology);
  const { name } = nodeNamed(named, topology, options.topology);
  const rows = Array.from(routingTable(topology, name), ([destination, { via, cost = null, reason }]) => ({
    destination,
    via,
    cost,
    reason,
  }));
  const table = formatTable(rows, [
    { title: "DESTINATION", text: ({ destination }) => destination },
    { title: "VIA", text: ({ via }) => via },
    { title: "COST", text: ({ cost }) => String(cost ?? "-"), align: "right" },
    { title: "REASON", text: ({ reason }) => reason },
  ]);
  await printResult(options, rows, rows.length > 0 ? table : `${name} has no route to any other node.`);
}
