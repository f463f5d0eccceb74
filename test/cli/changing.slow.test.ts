import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { cleanUp, freePorts, Sites, until } from "../support/processes.js";

afterAll(cleanUp);

/** Writes the sites' topology with a change. */
function write(sites: Sites, file: string, change: (topology: Sites["topology"]) => unknown): void {
  const topology = structuredClone(sites.topology);
  change(topology);
  writeFileSync(join(sites.directory, file), JSON.stringify(topology));
}

const timesLogged = (sites: Sites, node: string, words: RegExp) =>
  sites.node(node).log.filter(({ msg }) => words.test(msg)).length;

test("SIGHUP and reload change running nodes under load, and a bad file changes nothing", async () => {
  const sites = await Sites.create("mq1 - mq2");
  await sites.start("mq1", "mq2");
  const [sender, receiver] = await Promise.all([
    connect(sites.address("mq1")),
    connect(sites.address("mq2")),
  ]);
  const got: number[] = [];
  let repeats = 0;
  const consumer = receiver.consume("q", (message) => {
    got.push(Number(message.text()));
    repeats += Number(message.redelivered);
  });
  const load = { sent: 0, isOver: false };
  const sending = (async () => {
    while (!load.isOver)
      await Promise.all(Array.from({ length: 20 }, () => sender.send("q@mq2", String(load.sent++))));
  })();

  for (const round of [1, 2, 3]) {
    write(sites, "hopmq.yaml", (file) => Object.assign(file, { lists: { [`l${round}`]: ["q@mq2"] } }));
    for (const node of ["mq1", "mq2"]) sites.node(node).child.kill("SIGHUP");
    await until(() => ["mq1", "mq2"].every((node) => timesLogged(sites, node, /now runs/) === round));
  }
  writeFileSync(join(sites.directory, "hopmq.yaml"), "network: [");
  sites.node("mq1").child.kill("SIGHUP");
  await until(() => timesLogged(sites, "mq1", /keeps the topology that it has. hopmq.yaml:1:/));
  expect(await sites.run(`-n ${sites.address("mq1")} reload`)).toMatchObject({ status: 2, stdout: "" });
  await sender.send("list:l3", "-1");

  write(sites, "hopmq.yaml", () => {});
  expect(await sites.json("-n mq1 reload --at mq2")).toMatchObject({ node: "mq2", changed: true });
  expect((await sites.run("-n mq2 reload")).stdout).toMatch(/^mq2 already runs its file/);

  load.isOver = true;
  await sending;
  await until(() => got.length > load.sent);
  await consumer.stop();
  await Promise.all([sender.close(), receiver.close()]);
  expect(got.filter((number) => number >= 0)).toEqual(Array.from({ length: load.sent }, (_, index) => index));
  expect([repeats, await sites.depth("q@mq2")]).toEqual([0, 0]);
  expect((await sites.stop("mq1")).status).toBe(0);
});

test("a node moves to another port, and stays where it is if that is taken", async () => {
  const sites = await Sites.create("mq1 - mq2");
  await sites.start("mq2");
  const [free, taken] = await freePorts(2);
  const squatter = createServer().listen(taken, "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
  const moveTo = (port: number | undefined) =>
    write(sites, "hopmq.yaml", ({ nodes }) => (nodes.mq2 = { address: `127.0.0.1:${port}` }));

  moveTo(taken);
  expect(await sites.run(`-n ${sites.address("mq2")} reload`)).toMatchObject({
    status: 4,
    stderr: expect.stringContaining("has gone back"),
  });
  moveTo(free);
  sites.node("mq2").child.kill("SIGHUP");
  await until(() => timesLogged(sites, "mq2", /now runs/));
  expect((await sites.run("-n mq2 send q hello")).status).toBe(0);
});

test("with TLS, diff shows what is left for a removed node, and apply reaches one that is away", async () => {
  const sites = await Sites.create("mq1 - mq2 - mq3, mq4 - mq2", (file) => {
    Object.assign(file, { tls: { dir: "certs" }, defaults: { transit: true } });
  });
  await sites.json("cert init");
  await sites.start("mq1", "mq2");
  for (const to of ["q@mq3", "q@mq3", "q@mq4"]) await sites.json(`-n mq1 send ${to} hello`);
  await until(async () => (await sites.depth("to_mq4@mq2")) === 1);
  write(sites, "next.json", (file) => {
    delete file.nodes.mq3;
    file.links = [file.links[0]!, { from: "mq4", to: "mq1" }];
  });

  const { stdout } = await sites.run("-n mq1 topology diff next.json");
  expect(stdout).toMatch(/- node mq3\n\+ link mq4 -> mq1\n/);
  expect(stdout).toMatch(/mq2 +mq3 +2 +become dead letters at mq2\nmq2 +mq4 +1 +go via mq1\n/);
  expect(stdout).toContain("What waits at mq3 and mq4 is not known");
  expect(await sites.json("topology diff next.json --against hopmq.yaml")).toMatchObject({
    routes: expect.arrayContaining([{ node: "mq2", destinations: ["mq4"], before: "mq4", after: "mq1" }]),
  });
  expect(await sites.run("-n mq1 topology apply next.json")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("would remove mq3"),
  });

  const { version, progress } = await sites.json("-n mq1 topology apply next.json --yes");
  expect([version, ...progress.map(({ state }) => state)]).toEqual([1, "running", "running", "away"]);
  expect(await sites.depth("dead-letters@mq2")).toBe(2);
  await sites.kill("mq2");
  await sites.start("mq2", "mq4");
  expect(await sites.json("-n mq4 receive q --wait 20s")).toMatchObject({
    path: ["mq1", "mq2", "mq1", "mq4"],
  });
  expect(JSON.parse((await sites.run("-n mq4 topology show")).stdout).nodes.mq3).toBeUndefined();
  expect((await sites.run("-n mq2 reload")).stdout).toMatch(/^mq2 keeps applied version 1/);
});

test("a renewed certificate is in use when reload returns, and the run goes on", async () => {
  const sites = await Sites.create("mq1 - mq2", (file) => Object.assign(file, { tls: { dir: "certs" } }));
  await sites.json("cert init");
  await sites.json("cert issue mq2 --force --valid-for 3d");
  await sites.start("mq1", "mq2");
  const look = () => sites.json("-n mq2 status mq2 --fail-on never");
  const before = await look();
  expect(before.troubles).toContainEqual(
    expect.objectContaining({ kind: "certificate", severity: "critical" }),
  );
  await sites.json("-n mq1 send q@mq2 before");
  await sites.json("-n mq2 receive q --wait 20s");

  await sites.json("cert issue mq2 --force");
  expect(await sites.json("-n mq1 reload --at mq2")).toMatchObject({ changed: false });
  expect(await look()).toMatchObject({ troubles: [], run: before.run });
});
