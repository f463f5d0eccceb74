import { rmSync } from "node:fs";
import { afterEach, expect, test } from "vitest";
import { cleanUp, Sites, until } from "../support/processes.js";

afterEach(cleanUp);

test("R2: a destroyed node loses nothing that was kept, and reconcile names the rest", async () => {
  const sites = await Sites.create("s1 - r1 - hq", ({ nodes }) => {
    nodes.hq!.queues = { sales: { keep_at_origin: "7d" } };
  });
  await sites.start("s1", "r1", "hq");
  await sites.json("-n r1 link pause hq");
  for (const queue of ["sales", "notes"])
    await sites.run(`-n s1 send ${queue}@hq --lines`, { input: "a\nb\n" });
  await until(async () => (await sites.depth("to_hq@r1")) === 4);
  expect(await sites.json("-n hq reconcile notes")).toMatchObject([
    { origin: "s1", accepted: 2, onTheWay: 2 },
  ]);

  await sites.kill("r1");
  rmSync(sites.data("r1"), { recursive: true });
  await sites.start("r1");
  expect((await sites.run("-n hq receive sales --count 2")).lines).toEqual(["a", "b"]);
  expect(await sites.json("-n hq reconcile sales")).toMatchObject([
    { origin: "s1", answered: true, accepted: 2, arrived: 2, lost: 0 },
  ]);
  await until(async () => (await sites.run("-n hq reconcile notes")).status === 1);
  const { stdout, stderr } = await sites.run("-n hq reconcile notes");
  expect(stdout).toMatch(/^s1 +\w+ +4 +lost +1-2$/m);
  expect(stderr).toContain("notes@hq has lost 2 messages");

  expect(await sites.json("-n s1 status --fail-on never")).toMatchObject({ keptMessages: 2 });
  expect((await sites.run("-n hq replay sales")).lines).toEqual(["Replayed 2 messages from s1 to sales@hq."]);
  expect(await sites.json("-n hq receive sales")).toMatchObject({ body: "a", redelivered: true });
});
