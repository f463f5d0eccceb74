import {
  copyFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { cleanUp, hopmq, Run, Sites, tempDirectory, until } from "../support/processes.js";

afterAll(cleanUp);

async function securedSites(drawing: string, ...clients: string[]) {
  const sites = await Sites.create(drawing, (topology) => Object.assign(topology, { tls: { dir: "certs" } }));
  await sites.json("cert init");
  if (clients.length > 0) await sites.json(`cert issue ${clients.join(" ")}`);
  return { sites, dir: join(sites.directory, "certs") };
}

const logged = (node: Run, words: RegExp) => until(() => node.log.some(({ msg }) => words.test(msg)));
const statesOf = async (sites: Sites) =>
  (await sites.json("cert list")).slice(1).map(({ name, kind, state }) => `${name} ${kind} ${state}`);

test("cert init and one line secure a network, and every kind of command works as before", async () => {
  const cwd = tempDirectory();
  const file = join(cwd, "shops.yaml");
  const run = (args: string, input = "") => hopmq(`--topology shops.yaml ${args}`, { cwd, input });
  writeFileSync(file, "network: shops\nnodes: { hq: { address: hq.example:7400 }, магазин: {} }\n");
  writeFileSync(file, "links: [{ from: магазин, to: hq }]\n", { flag: "a" });
  expect((await run("topology check")).stderr).toContain("hopmq cert init");
  writeFileSync(file, /tls: .*/.exec((await run("cert init")).stderr)![0], { flag: "a" });

  const modeOf = (path: string) => statSync(join(cwd, path)).mode & 0o777;
  expect(["authority", "authority/ca.key", "certs/hq.key"].map(modeOf)).toEqual([0o700, 0o600, 0o600]);
  expect(readdirSync(join(cwd, "certs")).join(" ")).toBe("ca.crt hq.crt hq.key магазин.crt магазин.key");

  const up = new Run("--topology shops.yaml up --json", { cwd });
  const [{ address }] = JSON.parse(await until(() => up.lines[0]!));
  const large = "x".repeat(20_000_000);
  expect((await run("-n магазин send orders@hq", large)).status).toBe(0);
  expect((await run("-n hq receive orders")).stdout === `${large}\n`).toBe(true);
  expect((await run("-n hq receive orders --wait 100ms")).status).toBe(3);
  expect((await run("-n магазин bench --to hq --count 100")).status).toBe(0);
  expect((await hopmq(`-n ${address} link list`, { cwd })).stdout).toMatch(/магазин +up/);

  const elsewhere = { cwd: tempDirectory() };
  expect(await hopmq(`-n ${address} send orders hello`, elsewhere)).toMatchObject({
    status: 4,
    stderr: expect.stringContaining("takes only TLS"),
  });
  await run("cert issue till");
  const identity = join(cwd, "certs/till.crt");
  expect((await hopmq(`-n ${address} --identity ${identity} send orders hello`, elsewhere)).status).toBe(0);
  expect((await up.signal("SIGTERM")).status).toBe(0);
});

test("nothing is overwritten or revoked unasked", async () => {
  const { sites, dir } = await securedSites("mq1 - mq2", "till");
  const contents = () => readdirSync(dir).map((file) => readFileSync(join(dir, file), "utf8"));
  const before = contents();
  for (const [command, complaint] of [
    ["cert init", "ca.key exists"],
    ["cert init --authority other", "ca.crt exists"],
    ["cert init --add --authority certs/inner", "copied to sites"],
    ["cert issue new till", "Add --force"],
    ["cert issue CA --force", "is taken"],
    ["cert issue ../till", "not a valid"],
    ["cert issue new --valid-for 0", "--valid-for"],
    ["cert revoke till", "Add --yes"],
    ["cert revoke tilk --yes", "Did you mean till?"],
    ["cert revoke till --dry-run", ""],
  ] as const) {
    expect((await sites.run(command)).stderr, command).toContain(complaint);
  }
  expect(contents()).toEqual(before);
  expect(existsSync(join(sites.directory, "other"))).toBe(false);

  await sites.json("cert issue far --as node");
  await sites.json("cert revoke till --yes");
  await sites.json("cert issue --all --force --valid-for 9d");
  const expiring = ["far", "mq1", "mq2"].map((name) => `${name} node expiring`);
  expect(await statesOf(sites)).toEqual([...expiring, "till client revoked"]);
});

test("K1: certificates and then the authority are replaced under load, and a bad pair is refused", async () => {
  const { sites, dir } = await securedSites("mq1 - mq2", "till");
  await sites.start("mq1", "mq2");
  const nodes = [sites.node("mq1"), sites.node("mq2")];
  const clientOf = (node: string) => connect(sites.address(node), { tls: { dir, identity: "till", node } });
  const [sender, receiver] = [await clientOf("mq1"), await clientOf("mq2")];
  const arrived = new Map<string, number>();
  const consumer = receiver.consume(
    "orders",
    (message) => void arrived.set(message.id, Number(message.text())),
  );
  const load = { sent: 0, wanted: true };
  const sending = (async () => {
    while (load.wanted) await sender.send("orders@mq2", String(load.sent++));
  })();
  const flowing = async () => {
    const mark = load.sent + 50;
    await until(() => arrived.size >= mark);
  };
  const reloads = (count: number, words: RegExp) =>
    until(() => nodes.every(({ log }) => log.filter(({ msg }) => words.test(msg)).length >= count));

  await flowing();
  await sites.json("cert issue mq1 mq2 --force");
  await reloads(1, /Reloaded the certificate/);
  await flowing();

  copyFileSync(join(dir, "mq1.key"), join(dir, "mq2.key"));
  await logged(nodes[1]!, /mq2.key: it does not match .* The old one is kept/);
  await (await clientOf("mq2")).close();
  await flowing();

  await sites.json("cert init --add --authority next");
  await reloads(1, /2 certificates in ca.crt/);
  await sites.json("cert issue --all --force --authority next");
  await reloads(2, /Reloaded the certificate/);
  copyFileSync(join(sites.directory, "next/ca.crt"), join(dir, "ca.crt"));
  await reloads(1, /1 certificate in ca.crt/);
  await flowing();

  load.wanted = false;
  await sending;
  await until(async () => (await sites.depth("to_mq2@mq1")) + (await sites.depth("orders@mq2")) === 0);
  expect([...arrived.values()]).toEqual(Array.from({ length: load.sent }, (_, number) => number));
  expect(nodes.map(({ status }) => status)).toEqual([undefined, undefined]);
  await consumer.stop();
  await Promise.all([sender.close(), receiver.close()]);
});

test("an authority that has been replaced revokes nothing, and its successor takes its place", async () => {
  const { sites, dir } = await securedSites("mq1", "lost", "till");
  const at = (path: string) => join(sites.directory, path);
  await sites.json("cert revoke lost --yes");
  await sites.json("cert init --add --authority next");
  await sites.json("cert issue --all --force --authority next");
  copyFileSync(at("next/ca.crt"), join(dir, "ca.crt"));

  expect(await sites.run("cert revoke till --yes")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("nothing was revoked"),
  });

  renameSync(at("authority"), at("retired"));
  renameSync(at("next"), at("authority"));
  await sites.json("cert revoke till --yes");
  await sites.json("cert issue --all --force");
  expect(await statesOf(sites)).toEqual([
    "lost client unknown authority",
    "mq1 node valid",
    "till client revoked",
  ]);
});

test("a stolen site and a client are shut out at once, with every certificate that they ever had", async () => {
  const { sites, dir } = await securedSites("store - hq", "till");
  const stolen = tempDirectory();
  cpSync(dir, join(stolen, "certs"), { recursive: true });
  copyFileSync(join(sites.directory, "hopmq.yaml"), join(stolen, "hopmq.yaml"));
  await sites.json("cert issue store --force");
  await sites.start("hq");
  const store = sites.begin("serve store", { cwd: stolen });
  const till = sites.begin("-n hq --identity till receive orders --follow", { cwd: stolen });
  await sites.json("-n hq send orders first");
  await until(() => till.lines.length > 0 && store.log.some(({ state }) => state === "up"));

  expect((await sites.json("cert revoke store --yes")).serials).toHaveLength(2);
  // An authority that is restored from an old backup has forgotten what it revoked.
  rmSync(join(sites.directory, "authority/revoked"), { recursive: true });
  await sites.json("cert revoke till --yes");
  expect(await statesOf(sites)).toEqual(["hq node valid", "store node revoked", "till client revoked"]);
  expect(await till.ended).toMatchObject({ status: 4, stderr: expect.stringContaining("has been revoked") });
  await logged(store, /has been revoked/);
  expect(await sites.json("-n hq link list")).toMatchObject([
    { state: "down", reason: expect.stringContaining("has been revoked") },
  ]);

  await sites.json("cert issue store --force");
  for (const file of ["store.crt", "store.key"]) copyFileSync(join(dir, file), join(stolen, "certs", file));
  await until(async () => (await sites.json("-n hq link list"))[0].state === "up");
});

test("a revocation that one node is given reaches the others, and outlasts a restart", async () => {
  const { sites, dir } = await securedSites("hq - region - store", "till");
  // These two never get the file.
  const far = tempDirectory();
  cpSync(dir, join(far, "certs"), { recursive: true });
  copyFileSync(join(sites.directory, "hopmq.yaml"), join(far, "hopmq.yaml"));
  const serve = async (name: string) => {
    const node = sites.begin(`serve ${name}`, { cwd: far });
    await logged(node, /is listening/);
    return node;
  };
  await sites.start("hq");
  const [region, store] = [await serve("region"), await serve("store")];
  const till = sites.begin("-n store --identity till receive orders --follow", { cwd: far });
  await sites.json("-n hq send orders@store first");
  await until(() => till.lines.length > 0);

  await sites.json("cert revoke till --yes");
  const refused = { status: 4, stderr: expect.stringContaining("has been revoked") };
  expect(await till.ended).toMatchObject(refused);

  await Promise.all([region.signal("SIGTERM"), store.signal("SIGTERM")]);
  await logged(await serve("store"), /1 revocation/);
  expect(await sites.run("-n store --identity till send orders more", { cwd: far })).toMatchObject(refused);
  expect(existsSync(join(far, "certs/ca.crl"))).toBe(false);
});

test("a link and a client that have renewed go on when their old certificates expire", async () => {
  const { sites, dir } = await securedSites("store - hq");
  await sites.start("hq");
  await sites.json("cert issue store till --force --valid-for 15s");
  const till = await connect(sites.address("hq"), { tls: { dir, identity: "till" } });
  const arrived: string[] = [];
  till.consume("orders", (message) => void arrived.push(message.text()));
  await sites.start("store");
  const links = () => sites.node("store").log.filter(({ state }) => state === "up").length;
  await until(() => links() === 1);
  await sites.json("cert issue store till --force");
  await logged(sites.node("hq"), /Ended a connection.*connected with expired/);
  await until(() => links() === 2);
  await sites.json("-n store send orders@hq after");
  await until(() => arrived.includes("after"));
  await till.close();
  expect((await sites.run(`-n ${sites.address("hq")} --tls-node store status`)).stderr).toMatch(/wrong name/);
});
