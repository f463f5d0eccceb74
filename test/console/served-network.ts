import type { Client } from "../../src/client/index.js";
import { systemClock } from "../../src/model/clock.js";
import { silentLog } from "../../src/model/log.js";
import { systemRandom } from "../../src/model/random.js";
import { parseCheckedTopology } from "../../src/routing/check-topology.js";
import { listenHttp } from "../../src/server/http/listen.js";
import { MemoryNetwork } from "../../src/testing/memory-network.js";
import { Site } from "../../src/testing/site.js";

export const CHAIN = `
network: demo
nodes:
  mq1: { address: "127.0.0.1:1", http: "127.0.0.1:4" }
  mq2: { address: "127.0.0.1:2" }
  mq3: { address: "127.0.0.1:3" }
links:
  - { from: mq1, to: mq2 }
  - { from: mq2, to: mq3 }
`;

/** A head office, four regions and 300 stores, each with a backup link to the next region. */
export const RETAIL = `
network: retail
nodes:
  hq: { address: "127.0.0.1:1", http: "127.0.0.1:6" }
  north: { address: "127.0.0.1:2" }
  east: { address: "127.0.0.1:3" }
  south: { address: "127.0.0.1:4" }
  west: { address: "127.0.0.1:5" }
  "store-{001..300}": { queues: { prices: { subscribe: prices.all } } }
links:
  - { from: [north, east, south, west], to: hq }
  - { from: "store-{001..075}", to: north }
  - { from: "store-{076..150}", to: east }
  - { from: "store-{151..225}", to: south }
  - { from: "store-{226..300}", to: west }
  - { from: "store-{001..075}", to: east, backup: true }
  - { from: "store-{076..150}", to: south, backup: true }
  - { from: "store-{151..225}", to: west, backup: true }
  - { from: "store-{226..300}", to: north, backup: true }
`;

/** Real nodes in memory. The one that has `http` serves it on a free port of this machine, whichever the topology says. */
export async function serveNetwork(text: string) {
  const topology = parseCheckedTopology(text, "hopmq.yaml");
  const lines = new MemoryNetwork(systemClock);
  const setting = { network: lines, clock: systemClock, random: systemRandom };
  const sites = new Map(
    Array.from(topology.nodes.keys(), (name) => [name, new Site(setting, topology, name, silentLog)]),
  );
  const clients: Client[] = [];
  let url = "";
  for (const site of sites.values()) {
    site.listenHttp = async (_, host) => {
      // It keeps its port through a restart.
      const endpoint = { host: "127.0.0.1", port: url ? Number(new URL(url).port) : 0 };
      const listener = await listenHttp(endpoint, host, {
        credentials: undefined,
        tokens: "no-tokens",
        log: silentLog,
      });
      ({ url } = listener);
      return listener;
    };
  }
  await Promise.all(Array.from(sites.values(), (site) => site.start()));
  return {
    url,
    lines,
    site: (name: string) => sites.get(name)!,
    connect: async (name: string) => {
      const client = await sites.get(name)!.connect();
      clients.push(client);
      return client;
    },
    async close() {
      await Promise.all(clients.map((client) => client.close()));
      await Promise.all(Array.from(sites.values(), (site) => site.stop()));
    },
  };
}
