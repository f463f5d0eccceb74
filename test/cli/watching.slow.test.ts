import { afterAll, beforeAll, expect, test } from "vitest";
import { cleanUp, Sites, until } from "../support/processes.js";

afterAll(cleanUp);

let sites: Sites;

beforeAll(async () => {
  sites = await Sites.create("s1 - r1 - hq", (topology) =>
    Object.assign(topology, { tls: { dir: "certs" } }),
  );
  await sites.run("cert init");
  await sites.start("s1", "r1", "hq");
  await until(async () => (await sites.run("-n hq status")).status === 0);
});

test("status shows every node, and its exit status follows the trouble", async () => {
  await sites.run("-n hq send prices@s1 tea");
  await expect
    .poll(() => sites.json("-n hq queue list --at s1"))
    .toContainEqual(expect.objectContaining({ name: "prices@s1", depth: 1 }));
  const { stdout } = await sites.run("-n hq status");
  expect(stdout).toMatch(
    /^OK test: nothing needs you; 3 of 3 nodes online;[^]*\nprices@s1 +1 .*Nobody reads it/,
  );
  expect(await sites.run("-n hq status --patience 1ms")).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^WARNING/),
  });
  expect((await sites.run("-n hq status --patience 1ms --fail-on critical")).status).toBe(0);
  const { node, nodes } = await sites.json("-n hq status --at s1");
  expect({ node, nodes }).toMatchObject({ node: "s1", nodes: [{ name: "s1", queued: 1 }] });
  expect(nodes[0].certificateLeftMs).toBeGreaterThan(30 * 86_400_000);
});

test("--at manages another node, and is refused where it would be ignored", async () => {
  expect((await sites.run("-n hq queue peek prices --at s1")).stdout).toContain("tea");
  expect(await sites.json("-n hq topology routes s1 --live --at s1")).toContainEqual(
    expect.objectContaining({ destination: "hq", via: "r1" }),
  );
  expect((await sites.run("-n hq --at s1 queue purge prices --yes")).status).toBe(0);
  expect(await sites.depth("prices@s1")).toBe(0);
  for (const command of [
    "send q hello",
    "queue export prices",
    "topology check",
    "topology routes r1 --live",
  ])
    expect(await sites.run(`-n hq --at s1 ${command}`), command).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("--at"),
    });
});

test("a node that stops is seen by a watch, a trace and a command for it", async () => {
  const hops = await sites.json("-n hq trace prices@s1");
  expect(hops).toMatchObject([
    { node: "hq", via: "r1" },
    { node: "r1", via: "s1" },
    { node: "s1", queue: "prices@s1", consumers: 0 },
  ]);
  const watch = sites.begin("-n hq status --watch --interval 100ms --json");
  await expect.poll(() => watch.stdout, { timeout: 20_000 }).toContain('"health":"ok"');
  await sites.stop("s1");
  await expect.poll(() => watch.stdout, { timeout: 20_000 }).toContain('"kind":"offline"');
  const reason = expect.stringContaining("The link from r1 to s1 has been down");
  expect(await sites.run("-n hq trace prices@s1")).toMatchObject({ status: 5, stdout: reason });
  expect(await sites.run("-n hq queue list --at s1")).toMatchObject({ status: 5, stderr: reason });
  await sites.stop("hq");
  await expect.poll(() => watch.stdout, { timeout: 20_000 }).toContain('{"code":"UNREACHABLE"');
  expect(await watch.signal("SIGINT")).toMatchObject({ status: 0 });
});
