import { expect, test } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { HopmqError } from "../../src/model/errors.js";
import { silentLog } from "../../src/model/log.js";
import type { Log } from "../../src/model/log.js";
import { parseCheckedTopology } from "../../src/routing/check-topology.js";
import { runNode } from "../../src/server/run-node.js";
import { MemoryDisk } from "../../src/store/memory-disk.js";
import type { Disk } from "../../src/store/store.js";
import { Dice } from "../simulation/dice.js";
import { MemorySites } from "../support/memory-sites.js";
import { failure } from "../support/messages.js";

const TOPOLOGY = `
network: test
insecure: true
nodes:
  shop: { address: shop:7400 }
  hq: { address: [a:7400, b:7400] }
links: [{ from: shop, to: hq }]`;

/** The hosts a and b run hq from one disk. */
function pair() {
  const sites = new MemorySites({ shop: {} });
  const { clock, network } = sites;
  const topology = parseCheckedTopology(TOPOLOGY, "hopmq.yaml");
  const file = { text: TOPOLOGY };
  const { random } = new Dice(1);
  const memory = new MemoryDisk(clock);
  const shared: Disk = { name: "shared", open: () => memory.open(), vacated: () => sites.pass(200) };
  const serve = (node: string, host: string, disk: Disk, log: Log = silentLog) =>
    runNode(topology, node, {
      source: { read: async () => parseCheckedTopology(file.text, "hopmq.yaml") },
      disk,
      network: network.host(host),
      clock,
      random,
      log,
    });
  return {
    sites,
    file,
    memory,
    shared,
    serveShop: () => serve("shop", "shop", new MemoryDisk(clock)),
    serveHq: (host: string, log?: Log) => serve("hq", host, shared, log),
  };
}

test("a standby turns callers away, and has the messages and the link once the active process stops", async () => {
  const { sites, serveShop, serveHq } = pair();
  const [active, standby] = [await serveHq("a"), await serveHq("b")];
  expect([active.address, standby.address]).toEqual(["a:7400", "b:7400"]);
  await serveShop();
  const [shop, hq] = [await sites.connect("shop"), await sites.connect(["b", "a"])];
  await shop.send("sales@hq", "before");
  await sites.pass(1000);
  await expect(sites.ask("b", AdminService.method.ping, {})).rejects.toEqual(
    failure("UNREACHABLE", "standby"),
  );

  await active.stop();
  await shop.send("sales@hq", "after");
  const bodies: string[] = [];
  hq.consume("sales", (message) => void bodies.push(message.text()));
  await sites.until(() => bodies.length === 2);
  expect(bodies).toEqual(["before", "after"]);
});

test("a standby takes over with its file as it is then, unless that has a mistake", async () => {
  const { sites, file, serveHq } = pair();
  const [first, second] = [await serveHq("a"), await serveHq("b")];
  const hq = await sites.connect(["a", "b"]);
  await sites.pass(1000);
  file.text += "\nlists: { all: [sales@hq] }";
  await first.reload();
  await first.stop();
  await hq.send("list:all", "known to the standby");

  await serveHq("a");
  await sites.pass(1000);
  file.text = "network: [";
  await second.stop();
  await hq.send("sales", "taken all the same");
  expect(await sites.ask("a", AdminService.method.getQueue, { queue: "sales" })).toMatchObject({
    summary: { depth: 2n },
  });
});

test("a standby that gets the store after the database has been away logs its new role", async () => {
  const { sites, shared, serveHq } = pair();
  const roles: unknown[] = [];
  const info = (fields: object) => {
    if ("role" in fields) roles.push(fields.role);
  };
  const active = await serveHq("a");
  await serveHq("b", { ...silentLog, info });
  shared.vacated = async () => {
    await active.stop();
    throw new HopmqError("STORE_FAILED", "The database is restarting.");
  };
  await sites.until(() => roles.at(-1) === "active");
  expect(roles[0]).toBe("standby");
});

test("callers of a machine that dies in silence reach the standby in time, and nothing is doubled", async () => {
  const { sites, memory, serveShop, serveHq } = pair();
  await serveHq("a");
  await serveHq("b");
  await serveShop();
  const [shop, hq] = [await sites.connect("shop"), await sites.connect(["a", "b"])];
  await sites.pass(2000);
  memory.syncLatencyMs = () => 100;
  const sends = [hq.send("sales", "in doubt"), shop.send("sales@hq", "on its way")];
  await sites.pass(50);
  memory.powerOff(true);
  sites.network.kill("a", { silently: true });
  for (const caller of ["app", "shop"]) sites.network.blackhole(caller, "a");

  await Promise.all(sends);
  await sites.until(async () => (await sites.queue("to_hq@shop")).depth === 0);
  const { summary } = await sites.ask("b", AdminService.method.getQueue, { queue: "sales@hq" });
  expect(summary?.depth).toBe(2n);
});

test("a short heartbeat takes senders and consumers to the standby sooner", async () => {
  const { sites, memory, serveHq } = pair();
  await serveHq("a");
  await serveHq("b");
  const hq = await sites.connect(["a", "b"], { heartbeat: "1s" });
  const bodies: string[] = [];
  await hq.consume("sales", (message) => void bodies.push(message.text())).ready;
  await sites.pass(2000);
  memory.powerOff(true);
  sites.network.kill("a", { silently: true });
  sites.network.blackhole("app", "a");

  const diedAt = sites.clock.now();
  await hq.send("sales", "next");
  await sites.until(() => bodies.length === 1);
  expect(sites.clock.now() - diedAt).toBeLessThan(9000);
});

test("a handler may take many heartbeats, and a heartbeat has bounds", async () => {
  const { sites, serveHq } = pair();
  await serveHq("a");
  const hq = await sites.connect("a", { heartbeat: 100 });
  await hq.send("sales", "slow");
  const attempts: number[] = [];
  hq.consume("sales", async ({ attempt }) => {
    await sites.pass(5000);
    attempts.push(attempt);
  });
  await sites.until(
    async () =>
      (await sites.ask("a", AdminService.method.getQueue, { queue: "sales" })).summary?.depth === 0n,
  );
  expect(attempts).toEqual([1]);
  for (const heartbeat of ["99ms", "2h", NaN])
    await expect(sites.connect("a", { heartbeat })).rejects.toEqual(
      failure("BAD_ARGUMENT", "from 100ms to 1h"),
    );
});

test("a link that is down gives the reason for each address", async () => {
  const { sites, serveShop } = pair();
  await serveShop();
  await sites.pass(1000);
  const { links } = await sites.ask("shop", AdminService.method.listLinks, {});
  expect(links[0]?.reason).toBe("a:7400 cannot be reached. b:7400 cannot be reached.");
});
