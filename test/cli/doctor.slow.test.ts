import { once } from "node:events";
import { createServer } from "node:net";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { Postgres, WITHOUT_POSTGRES } from "../support/postgres.js";
import { cleanUp, freePorts, Sites, until } from "../support/processes.js";
import type { Run } from "../support/processes.js";
import { smallFileSystem } from "../support/small-file-system.js";

afterAll(cleanUp);

function faultsOf({ stdout }: Run): Record<string, string> {
  const { checks }: { checks: Record<string, string>[] } = JSON.parse(stdout);
  const faults = checks.filter(({ grade }) => grade === "fault");
  return Object.fromEntries(faults.map(({ check, text, remedy }) => [check, `${text} => ${remedy}`]));
}

test("doctor follows a site from stopped to healthy, here and from afar", async () => {
  const sites = await Sites.create("shop - hq");
  const squatter = createServer((socket) => socket.destroy()).listen(
    Number(sites.address("shop").split(":")[1]),
    "127.0.0.1",
  );
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
  const stopped = await sites.run("-n shop doctor --json");
  expect(stopped.status).toBe(1);
  expect(JSON.parse(stopped.stdout)).toMatchObject({ node: "shop", answered: false, healthy: false });
  expect(Object.keys(faultsOf(stopped))).toEqual(["port", "neighbour", "node"]);
  await once(squatter.close(), "close");

  await sites.start("hq");
  expect(await sites.run("-n hq doctor --at shop")).toMatchObject({
    status: 5,
    stderr: expect.stringContaining('"hopmq doctor shop"'),
  });
  expect((await sites.run("doctor shop")).stdout).toMatch(
    /^shop has 1 fault\.\n\n1\. Node: fault\. shop is not running on this machine\.\n {3}To do: /,
  );

  await sites.start("shop");
  await until(async () => (await sites.run("doctor shop")).status === 0);
  for (const way of ["doctor shop", `-n ${sites.address("shop")} doctor`, "-n hq doctor --at shop"])
    expect(await sites.json(way)).toMatchObject({ node: "shop", answered: true, healthy: true });
  expect((await sites.run("doctor shop --at hq")).status).toBe(2);
  expect((await sites.run("doctor shpo")).stderr).toContain("Did you mean");
});

test("another node on the port is not taken for the one that is meant", async () => {
  const [port] = await freePorts(1);
  const sites = await Sites.create("a - hq, b - hq", ({ nodes }) => {
    nodes.a = nodes.b = { listen: `127.0.0.1:${port}` };
  });
  await sites.start("a");
  expect(faultsOf(await sites.run("doctor b --json"))).toMatchObject({
    port: expect.stringContaining("in use"),
    node: expect.stringContaining("It is a that answers"),
  });
});

test("a node that runs on an expired certificate is examined all the same", async () => {
  const sites = await Sites.create("shop - hq", (topology) =>
    Object.assign(topology, { tls: { dir: "certs" } }),
  );
  await sites.json("cert init");
  await sites.json("cert issue shop --force --valid-for 1s");
  await sites.start("shop", "hq");
  await until(async () => (await sites.run("-n shop link list")).status === 4);
  const faults = faultsOf(await sites.run("doctor shop --json"));
  expect(faults).toEqual({
    certificate: expect.stringMatching(/expired on .* => Run "hopmq cert issue shop --force"/),
    neighbour: expect.stringContaining("expired"),
    node: expect.stringMatching(/^shop is running, but could not be asked/),
  });
});

test("a node that may listen on several ports names the one that it has", async () => {
  const ports = await freePorts(4);
  const endpoints = ports.map((port) => `127.0.0.1:${port}`);
  const sites = await Sites.create("hq", ({ nodes }) => {
    nodes.hq = { listen: endpoints.slice(0, 2), http: endpoints.slice(2) };
  });
  const squatter = createServer((socket) => socket.destroy()).listen(ports[0], "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
  const node = sites.begin("serve hq");
  await until(() => node.stderr.includes("serves HTTP"));
  await until(async () => (await sites.run(`-n ${endpoints[1]} status`)).status === 0);
  expect((await sites.run("doctor hq")).stdout.replace(/\s+/g, " ")).toContain(
    `It listens on port ${ports[1]} of 127.0.0.1, and for HTTP on port ${ports[2]} of 127.0.0.1.`,
  );
});

test("a disk that is full, or read-only", async (context) => {
  const disk = smallFileSystem(context, 32 << 20);
  const sites = await Sites.create("shop");
  const examine = async () => faultsOf(await sites.run(`doctor shop --json --data ${disk.path}/shop`)).disk;
  expect(await examine()).toBeUndefined();
  disk.fill();
  expect(await examine()).toMatch(/100 percent full.* => Free some space/);
  disk.makeReadOnly();
  expect(await examine()).toMatch(/is not writable/);
});

test.skipIf(WITHOUT_POSTGRES)("a database that does not sync, and one that is away", async () => {
  const server = await Postgres.create({ fsync: "off" });
  onTestFinished(() => server.destroy());
  const sites = await Sites.create("hq", ({ nodes }) => (nodes.hq!.store = server.url()));
  expect((await sites.run("doctor hq")).stdout).toMatch(/Sync: warning\. The database does not sync/);
  await server.stop();
  expect(faultsOf(await sites.run("doctor hq --json")).disk).toMatch(/^The database .* => Check the server/);
});

test.skipIf(WITHOUT_POSTGRES)("the room in a database is known only under max_disk", async () => {
  const server = await Postgres.create();
  onTestFinished(() => server.destroy());
  const diskWith = async (settings: object) => {
    const sites = await Sites.create("hq", ({ nodes }) =>
      Object.assign(nodes.hq!, { store: server.url(), ...settings }),
    );
    await sites.start("hq");
    const { stdout } = await sites.run("doctor hq");
    await sites.stop("hq");
    return stdout.replace(/\s+/g, " ");
  };
  expect(await diskWith({})).toMatch(/Disk: warning\. .* does not tell how much room .* To do: Set max_disk/);
  expect(await diskWith({ max_disk: "1GiB" })).toMatch(/Disk: fine\. .* more under max_disk/);
});
