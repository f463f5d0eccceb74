import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "hopmq";
import type { Client } from "hopmq";
import { Presence, StatusService } from "../../../src/gen/hopmq/v1/status_pb.js";
import { systemClock } from "../../../src/model/clock.js";
import { silentLog } from "../../../src/model/log.js";
import { systemRandom } from "../../../src/model/random.js";
import { MiB } from "../../../src/model/units.js";
import { runNode } from "../../../src/server/run-node.js";
import { MemoryDisk } from "../../../src/store/memory-disk.js";
import { loadTopology } from "../../../src/topology/load-topology.js";
import type { Topology } from "../../../src/topology/topology.js";
import { grpcNetwork, nodeNetwork } from "../../../src/transport/grpc-network.js";
import { loadNodeCredentials } from "../../../src/transport/tls/node-credentials.js";
import { atMost, timed } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { startSites } from "../hopmq.js";
import type { Site } from "../hopmq.js";
import { peakMemory } from "../server.js";
import type { Stage } from "../stage.js";
import { inRegions } from "./many-sites.js";

const EVERYTHING = { send: ["**"], receive: ["**"], admin: true };
const ACCESS = { nodes: { "*": { send: ["**"] } }, clients: { bench: EVERYTHING } };

const MONTH_MS = 31 * 86_400_000;

/** The IPv6 and TCP headers of a segment and of its acknowledgement, which a socket does not show. */
const SEGMENT_OVERHEAD_BYTES = 2 * (40 + 32);

/** The time is the simulated time on the lines, and on top of that the real time that one process needs for every node's work. */
export const status: Section = (stage) =>
  inRegions(stage.quick ? 2 : 75, async (world, stores) => {
    const look = async (): Promise<{ ms: number; online: number }> => {
      const [simulatedAt, reallyAt] = [world.clock.now(), performance.now()];
      const { nodes } = await world.ask("hq", StatusService.method.getStatus, {});
      const online = nodes.filter(({ presence, report }) => presence === Presence.ONLINE && report).length;
      return { ms: world.clock.now() - simulatedAt + performance.now() - reallyAt, online };
    };
    await world.clock.sleep(5000);
    await (await world.site("hq").connect()).publish("prices.eu", "Every store has something to report.");
    await world.clock.sleep(5000);
    const calm = await look();
    assert.equal(calm.online, world.sites.length, "A node gave no report.");

    world.network.cut("r1", "hq");
    await world.clock.sleep(1000);
    world.network.blackhole(stores.at(-1)!, "r4");
    const troubled = await look();
    assert.equal(troubled.online, world.sites.length - stores.length / 4 - 2, "The wrong nodes are online.");
    const figure = (measure: string, ms: number): Figure => ({
      measure,
      values: [ms],
      unit: "milliseconds",
      target: atMost(2000),
    });
    return [
      figure("Status of 305 nodes", calm.ms),
      figure("Status of 305 nodes: a region away, and a store silent", troubled.ms),
    ];
  });

/** A region is killed, and starts again to find all of its stores dialling, each with a message. */
export const reconnect: Section = async (stage) => {
  const count = stage.scaled(300);
  const range = `store-{1..${count}}`;
  const options = { nodes: { [range]: {} }, links: [{ from: range, to: "region" }], access: ACCESS };
  const [region] = (await startSites(stage, ["region"], options)).sites;
  const topology = await loadTopology(join(dirname(region.data), "hopmq.json"));
  const stores: string[] = [];
  for (let number = 1; number <= count; number++)
    stores.push(await startStore(stage, topology, `store-${number}`));
  while ((await region.ask<{ state: string }[]>("link list")).some(({ state }) => state !== "up"))
    await sleep(100);

  const clients: Client[] = [];
  for (const address of stores) clients.push(await connect(address, { heartbeat: "1m" }));
  stage.onClear(() => Promise.all(clients.map((client) => client.close())));
  const awaited = clients.map((client) => client.receive("prices")[Symbol.asyncIterator]().next());

  await region.server.stop("SIGKILL");
  await Promise.all(clients.map((client, index) => client.send("sales@region", stores[index])));
  let servingMs = NaN;
  const [memory = NaN] = await peakMemory([region.server], async () => {
    servingMs = await timed(async () => {
      await region.server.start();
      const client = await region.connect();
      await client.send("prices@store-*", "The region is back.");
      const unheard = new Set(stores);
      for await (const message of client.receive("sales", { prefetch: count })) {
        assert(unheard.delete(message.text()), "A store's message came twice.");
        void message.ack();
        if (unheard.size === 0) break;
      }
      await Promise.all(awaited);
    });
  });
  const measure = "300 stores reconnect over TLS";
  return [
    {
      measure: `${measure}: from restart to a message each way for all`,
      values: [servingMs],
      unit: "milliseconds",
      target: atMost(10_000),
    },
    {
      measure: `${measure}: peak memory of the region`,
      values: [memory],
      unit: "bytes",
      target: atMost(300 * MiB),
    },
  ];
};

/**
 * A whole node in this process, with a disk in memory. It dials with real gRPC and TLS. Its own client comes in plain
 * text, or this one process would be doing both ends of hundreds more handshakes. Returns its address.
 */
async function startStore(stage: Stage, topology: Topology, name: string): Promise<string> {
  const grpc = nodeNetwork(await loadNodeCredentials(topology.tls!.dir, name, silentLog), silentLog);
  const node = await runNode(topology, name, {
    disk: new MemoryDisk(systemClock, name),
    network: {
      dial: (endpoint, method) => grpc.dial(endpoint, method),
      listen: (at, doors) => grpcNetwork.listen({ ...at, port: 0 }, doors),
    },
    clock: systemClock,
    random: systemRandom,
    log: silentLog,
  });
  stage.onClear(() => node.stop());
  return node.address;
}

/** A link that has carried a message each way, and then nothing for three heartbeats. */
export const idleLink: Section = async (stage) => {
  const [heartbeatMs, beats] = [stage.quick ? 500 : 60_000, 3];
  const pairs = [["store", "hq", { heartbeat: `${heartbeatMs}ms` }]] as const;
  const { sites, proxies } = await startSites(stage, ["store", "hq"], { pairs, shape: {}, access: ACCESS });
  const [store, hq] = sites;
  await Promise.all([carry(store, "q@hq", hq), carry(hq, "q@store", store)]);
  // The flows are confirmed meanwhile, and no beat falls on either end of the count.
  await sleep(heartbeatMs / 2);
  const { bytes } = proxies[0]!;
  const before = bytes.up + bytes.down;
  await sleep(beats * heartbeatMs);
  const idleBytes = bytes.up + bytes.down - before;
  assert(idleBytes > 0, "The link had no heartbeat.");
  const monthly = (total: number) => [(total * MONTH_MS) / (beats * heartbeatMs)];
  const measure = "An idle TLS link, heartbeat 60 s: a month, both ways";
  return [
    { measure: `${measure}, on the socket`, values: monthly(idleBytes), unit: "fewBytes" },
    {
      measure: `${measure}, with TCP and IP headers`,
      values: monthly(idleBytes + 2 * beats * SEGMENT_OVERHEAD_BYTES),
      unit: "fewBytes",
      target: atMost(30_000_000),
    },
  ];
};

async function carry(from: Site, address: string, to: Site): Promise<void> {
  await (await from.connect()).send(address, "The link has been used.");
  for await (const message of (await to.connect()).receive(address)) return message.ack();
}
