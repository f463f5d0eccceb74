import { once } from "node:events";
import { createServer } from "node:net";
import type { AddressInfo } from "node:net";
import { hostname, networkInterfaces } from "node:os";
import { DEFAULT_ENDPOINT, isLoopback } from "../../model/endpoint.js";
import type { Endpoint } from "../../model/endpoint.js";
import type { NodeSettings, Topology } from "../../topology/topology.js";
import { dialledLocally } from "../find-node.js";

const ANY_PORT: Endpoint = { host: DEFAULT_ENDPOINT.host, port: 0 };

/** Places one topology after another. A node that has been given a free port keeps it. */
export function localPlacer(): (topology: Topology) => Promise<Topology> {
  const found = new Map<string, Promise<Endpoint>>();
  return (topology) => placeLocally(topology, found);
}

/**
 * The same network, changed so that all of it runs on this machine and none of it dials another. A
 * node stays where the topology puts it if it can, and otherwise moves to a free port on loopback. One whose
 * database is elsewhere uses its directory.
 */
async function placeLocally(topology: Topology, found: Map<string, Promise<Endpoint>>): Promise<Topology> {
  const isHere = isOnThisMachine();
  const takenPorts = new Set<number>();
  const freePortFor = (use: string): Promise<Endpoint> => {
    const port = found.get(use) ?? findFreePort(takenPorts);
    found.set(use, port);
    return port;
  };
  const canStayAt = (listen: Endpoint, { addresses }: NodeSettings): boolean =>
    (addresses.length === 0 ? listen.port !== DEFAULT_ENDPOINT.port : addresses.every(isHere)) &&
    isHere(listen) &&
    !takenPorts.has(listen.port);

  const nodes = new Map(topology.nodes);
  const moved = new Set<string>();
  for (const [name, node] of nodes) {
    if (node.store?.isOnThisMachine === false) nodes.set(name, { ...node, store: undefined });
  }
  for (const node of nodes.values()) {
    const listen = node.listen.filter((each) => canStayAt(each, node));
    for (const { port } of listen) takenPorts.add(port);
    if (listen.length > 0) nodes.set(node.name, { ...node, listen });
    else moved.add(node.name);
  }
  for (const node of nodes.values()) {
    if (node.http.length === 0) continue;
    const http = node.http.find((each) => isHere(each) && !takenPorts.has(each.port));
    if (http) takenPorts.add(http.port);
    nodes.set(node.name, { ...node, http: [http ?? (await freePortFor(`http ${node.name}`))] });
  }
  const dialled = new Set(topology.links.map(({ to }) => to));
  for (const node of nodes.values()) {
    if (!moved.has(node.name)) continue;
    // Its neighbours must know the port before it starts.
    const listen = [dialled.has(node.name) ? await freePortFor(node.name) : ANY_PORT];
    nodes.set(node.name, { ...node, listen, addresses: dialled.has(node.name) ? listen : [] });
  }
  const links = topology.links.map((link) => {
    const direct = nodes.get(link.to)?.listen;
    const stays = direct === undefined || (link.addresses.every(isHere) && !moved.has(link.to));
    return stays ? link : { ...link, addresses: direct.map(dialledLocally) };
  });
  return { ...topology, nodes, links };
}

/** Looks up no names: a trial of a real topology must work with no network at all. */
function isOnThisMachine(): (endpoint: Endpoint) => boolean {
  const addresses = Object.values(networkInterfaces()).flatMap((infos = []) =>
    infos.map(({ address }) => address),
  );
  const hosts = new Set([...addresses, hostname().toLowerCase(), "0.0.0.0", "::"]);
  return (endpoint) => isLoopback(endpoint) || hosts.has(endpoint.host.toLowerCase());
}

async function findFreePort(taken: Set<number>): Promise<Endpoint> {
  const server = createServer().listen(ANY_PORT);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  if (taken.has(port)) return findFreePort(taken);
  taken.add(port);
  return { ...ANY_PORT, port };
}
