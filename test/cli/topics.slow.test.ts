import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { afterEach, expect, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { cleanUp, Sites, until } from "../support/processes.js";

afterEach(cleanUp);

const lines = (first: number, count: number) => Array.from({ length: count }, (_, n) => `${first + n}`);

/** Commands for one node. */
function at(sites: Sites, node: string) {
  const run = (command: string, input?: string | Buffer) =>
    sites.run(`-n ${sites.address(node)} ${command}`, { input: input ?? "" });
  const json = (command: string) => sites.json(`-n ${sites.address(node)} ${command}`);
  return {
    run,
    json,
    learned: () => until(async () => (await json("subscription list")).every(({ learned }) => learned)),
    directory: async () => (await json("directory")).map(({ address, members }) => `${address} ${members}`),
  };
}

test("a publication crosses each link once, and is stored once for queues whose patterns overlap", async () => {
  const sites = await Sites.create("s1 - r1 - hq, s2 - r1, s3 - r1", ({ nodes }) => {
    const queues = { a: { subscribe: ["prices.*", "prices.**"] }, b: { subscribe: "*.eu" } };
    nodes.s1!.queues = nodes.s2!.queues = queues;
  });
  await sites.start("s1", "s2", "s3", "r1", "hq");
  const body = randomBytes(1_000_000);
  await at(sites, "hq").run("publish prices.eu", body);

  for (const store of ["s1", "s2"]) {
    await until(() => sites.depth(`a@${store}`));
    expect([await sites.depth(`a@${store}`), await sites.depth(`b@${store}`)]).toEqual([1, 1]);
    expect((await at(sites, store).json("status --fail-on never")).heldBytes / body.length).toBeCloseTo(1, 1);
    for (const queue of ["a", "b"]) {
      expect((await at(sites, store).run(`receive ${queue}`)).bytes.subarray(0, -1).equals(body)).toBe(true);
    }
  }
  const links = await at(sites, "r1").json("link list");
  const copies = links.map(({ peer, bytesSent, bytesReceived }) => [
    peer,
    ((bytesSent + bytesReceived) / body.length).toFixed(1),
  ]);
  expect(Object.fromEntries(copies)).toEqual({ hq: "1.0", s1: "1.0", s2: "1.0", s3: "0.0" });
});

test("publications wait for a site that is away, though the nodes that hold them are killed", async () => {
  const sites = await Sites.create("s1 - r1 - hq");
  const [s1, hq] = [at(sites, "s1"), at(sites, "hq")];
  await sites.start("s1", "r1", "hq");
  await s1.json("subscription add news news.*");
  await s1.learned();
  await sites.kill("s1");
  await hq.run("publish news.a --lines", lines(0, 100).join("\n"));
  await Promise.all([sites.kill("hq"), sites.kill("r1")]);
  await sites.start("hq", "r1");
  await hq.run("publish news.a --lines", lines(100, 100).join("\n"));
  await sites.start("s1");
  expect((await s1.run("receive news --count 200 --wait 30s")).lines).toEqual(lines(0, 200));
  expect(await sites.depth("news@s1")).toBe(0);
});

test("directories agree after a partition and after a wipe, and what was removed stays removed", async () => {
  const sites = await Sites.create("s1 - r1 - hq");
  const [s1, hq] = [at(sites, "s1"), at(sites, "hq")];
  await sites.start("s1", "r1", "hq");
  await s1.json("subscription add q old");
  await s1.learned();
  await sites.kill("r1");
  await s1.json("subscription remove q old");
  await s1.json("subscription add q new");
  await hq.json("bind list:tills notices");
  expect(await hq.directory()).toContain("topic:old s1");

  const agreed = async () => {
    for (const node of ["s1", "r1", "hq"]) {
      await expect
        .poll(at(sites, node).directory, { timeout: 30_000 })
        .toEqual(["list:tills notices@hq", "topic:new s1"]);
    }
  };
  await sites.start("r1");
  await agreed();

  await sites.kill("s1");
  rmSync(sites.data("s1"), { recursive: true });
  await hq.json("publish new kept");
  await sites.start("s1");
  await agreed();
  expect((await s1.run("receive q --wait 30s")).lines).toEqual(["kept"]);
});

test("a watch lapses with its node, comes back with it, and ends quietly when its output closes", async () => {
  const sites = await Sites.create("s1 - hq");
  const hq = at(sites, "hq");
  await sites.start("s1", "hq");
  const watch = sites.begin("-n s1 watch news");
  const reaches = (count: number) =>
    until(async () => (await hq.json("publish news x")).recipients === count);
  await reaches(1);
  await until(() => watch.lines.length > 0);
  await sites.kill("s1");
  await reaches(0);

  const seen = watch.lines.length;
  await sites.start("s1");
  await until(async () => (await reaches(1)) && watch.lines.length > seen);
  watch.child.stdout.destroy();
  await reaches(0);
  expect(await watch.ended).toMatchObject({ status: 0, stderr: "" });
});

test("a site that was away gets only the latest price list", async () => {
  const sites = await Sites.create("s1 - hq", (topology) => {
    topology.nodes.s1!.queues = { prices: { subscribe: "prices.*" } };
    Object.assign(topology, { topics: { "prices.*": { keep: "latest" } } });
  });
  await sites.start("hq");
  for (const each of ["prices.eu 1", "prices.uk 2", "prices.eu 3"])
    await at(sites, "hq").json(`publish ${each}`);
  await sites.start("s1");
  expect((await at(sites, "s1").run("receive prices --count 2 --wait 30s")).lines).toEqual(["2", "3"]);
  expect(await sites.depth("prices@s1")).toBe(0);
});

test("--wait does not take a node that has died for one with nothing to say", async () => {
  const lone = await Sites.create("a");
  await lone.start("a");
  const client = await connect(lone.address("a"));
  const commands = ["receive q --follow", "watch t"].map((each) =>
    lone.begin(`-n ${lone.address("a")} ${each} --wait 2s`),
  );
  // Each message begins the wait anew, however long the other command takes to start.
  await until(async () => {
    await client.send("q,topic:t", "x");
    return commands.every(({ lines }) => lines.length > 0);
  });
  await client.close();
  await lone.kill("a");
  for (const command of commands) expect(await command.ended).toMatchObject({ status: 5 });
});
