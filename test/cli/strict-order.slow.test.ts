import { afterEach, expect, test } from "vitest";
import { cleanUp, Sites, until } from "../support/processes.js";

afterEach(cleanUp);

test("a strict queue shows what it holds back after a failover, keeps it through a kill, and gives it in order", async () => {
  const sites = await Sites.create("s1 - r1 - hq, s1 - r2 - hq", ({ nodes, links }) => {
    nodes.hq!.queues = { sales: { order: "strict" } };
    for (const link of links) Object.assign(link, { heartbeat: "200ms", failover_after: "1s" });
    for (const link of links) link.backup = link.to === "r2";
    nodes.r1!.routes = { hq: "hq" };
  });
  await sites.start("s1", "r1", "r2", "hq");
  await sites.json("-n r1 link pause hq");
  await sites.json("-n s1 send sales@hq first");
  await until(async () => (await sites.depth("to_hq@r1")) === 1);
  await sites.kill("r1");
  await sites.run("-n s1 send sales@hq --lines", { input: "second\nthird\n" });
  await until(async () => (await sites.depth("sales@hq")) === 2);

  await sites.kill("hq");
  expect((await sites.run("store verify hq")).status).toBe(0);
  await sites.start("hq");
  expect(await sites.json("-n hq queue show sales")).toMatchObject({
    order: "strict",
    gapTimeoutMs: 600_000,
    held: 2,
    holds: [{ origin: "s1", depth: 2, gap: { first: 1, last: 1 } }],
    gapsTimedOut: 0,
  });
  expect((await sites.run("-n hq queue show sales")).stdout).toMatch(
    /Held back +2 messages[^]*s1 .* 1 of run \w+/,
  );

  await sites.start("r1");
  await sites.json("-n r1 link resume hq");
  expect((await sites.run("-n hq receive sales --count 3")).lines).toEqual(["first", "second", "third"]);
});
