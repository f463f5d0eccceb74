import dns from "node:dns";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { Grade } from "../../src/gen/hopmq/v1/doctor_pb.js";
import { examineStopped } from "../../src/server/doctor/examine-stopped.js";
import { startNode } from "../../src/server/start-node.js";
import { loadTopology } from "../../src/topology/load-topology.js";
import { Holder, TestAuthority } from "../support/certificates.js";
import { cleanUp, freePorts, tempDirectory } from "../support/processes.js";

afterAll(cleanUp);

/** A stopped node, shop, that dials hq. */
async function site() {
  const directory = tempDirectory();
  const [shopPort = 0, hqPort = 0] = await freePorts(2);
  const data = join(directory, "shop");
  const fileWith = (name: string, { link = {}, ...changes }: Record<string, object | string>) => {
    const nodes = { shop: { listen: `127.0.0.1:${shopPort}` }, hq: { address: `127.0.0.1:${hqPort}` } };
    const links = [{ from: "shop", to: "hq", ...(link as object) }];
    writeFileSync(join(directory, name), JSON.stringify({ network: "test", nodes, links, ...changes }));
    return join(directory, name);
  };
  return {
    data,
    shopPort,
    async start(node: string, changes = {}) {
      const running = await startNode({
        topology: fileWith(`${node}.yaml`, changes),
        node,
        data: join(directory, node),
      });
      onTestFinished(() => running.stop());
      return running;
    },
    /** The lines about one check, or else all that are not fine. */
    async examine(check?: string, changes = {}) {
      const topology = await loadTopology(fileWith("hopmq.yaml", changes));
      const settings = topology.nodes.get("shop")!;
      const observations = await examineStopped({
        topology,
        settings,
        directory: data,
        silence: "",
        isAlive: false,
        start: "hopmq serve shop",
      });
      return observations
        .filter((each) => (check ? each.check === check : each.grade !== Grade.FINE))
        .map(({ grade, text, remedy }) => `${Grade[grade]}: ${text} => ${remedy}`)
        .join("\n");
    },
  };
}

test("a sound node that is stopped has that one fault, and nothing is made or changed", async () => {
  const shop = await site();
  await shop.start("hq");
  expect(await shop.examine()).toMatch(
    /^FAULT: shop is not running on this machine\. => .*"hopmq serve shop"\.$/,
  );
  expect(existsSync(shop.data)).toBe(false);

  await (await shop.start("shop")).stop();
  const contents = () =>
    readdirSync(shop.data, { withFileTypes: true }).map((entry) => [
      entry.name,
      entry.isFile() && readFileSync(join(shop.data, entry.name)).toString("base64"),
    ]);
  const before = contents();
  expect(await shop.examine("disk")).toMatch(/^FINE: The store in .* can be written to/);
  expect(await shop.examine("clock")).toMatch(/agrees with hq/);
  expect(contents()).toEqual(before);
});

test("a port that is taken, and a directory that a node would refuse", async () => {
  const shop = await site();
  const squatter = createServer().listen(shop.shopPort, "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
  expect(await shop.examine("port")).toMatch(/^FAULT: .*the port is in use\. => Stop what is using it/);

  mkdirSync(shop.data);
  writeFileSync(join(shop.data, "accounts.xls"), "");
  expect(await shop.examine("disk")).toMatch(/^FAULT: .*not a hopmq store.* => Choose an empty directory\.$/);
});

test("a neighbour that is stopped, has no such name, or is somebody else", async () => {
  const shop = await site();
  expect(await shop.examine("neighbour")).toMatch(
    /^FAULT: .* refused the connection\. => Check that hq is running/,
  );

  const lookup = vi.spyOn(dns, "lookup").mockImplementation((host, ...rest: unknown[]) => {
    const error = Object.assign(new Error(`getaddrinfo ENOTFOUND ${host}`), { code: "ENOTFOUND" });
    process.nextTick(rest.at(-1) as () => void, error);
  });
  onTestFinished(() => lookup.mockRestore());
  // Were the mock to fail, this name would still lead nowhere but here.
  const link = { address: `localhost:${shop.shopPort}` };
  expect(await shop.examine("neighbour", { link })).toMatch(
    /^FAULT: .* no such host\. => Check its spelling\.$/,
  );
  lookup.mockRestore();

  await shop.start("hq", { network: "other" });
  expect(await shop.examine("neighbour")).toMatch(/^FAULT: .* it is hq of network other that answers/);
});

test("a certificate that is good, near its end, expired, early, revoked or missing", async () => {
  const [shop, authority] = [await site(), await TestAuthority.create()];
  await shop.start("hq", {
    tls: { dir: new Holder("hq", await authority.issue("node", "hq"), authority).dir },
  });
  const good = await authority.issue("node", "shop");
  const holder = new Holder("shop", good, authority);
  const tls = { dir: holder.dir };
  expect(await shop.examine(undefined, { tls })).toMatch(/^FAULT: shop is not running[^\n]*$/);

  holder.hold(await authority.issue("node", "shop", { days: 10 }));
  expect(await shop.examine("certificate", { tls })).toMatch(/^WARNING: .* expires in 10 days/);
  holder.hold(await authority.issue("node", "shop", { inDays: -20, days: 10 }));
  expect(await shop.examine("certificate", { tls })).toMatch(
    /^FAULT: .* expired on .* => Run "hopmq cert issue shop --force"/,
  );
  expect(await shop.examine("neighbour", { tls })).toMatch(/^FAULT: .* refused by the node hq: it expired/);
  holder.hold(await authority.issue("node", "shop", { inDays: 20 }));
  expect(await shop.examine("certificate", { tls })).toMatch(/^FAULT: .* => Set this machine's clock/);
  holder.hold(good);
  holder.write("ca.crl", await authority.revoking(good));
  expect(await shop.examine("certificate", { tls })).toMatch(/^FAULT: .* revoked/);
  expect(await shop.examine(undefined, { tls: { dir: tempDirectory() } })).toMatch(
    /^FAULT: .*ca\.crt.*\nUNTESTED: The way to hq/,
  );
});
