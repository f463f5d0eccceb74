import { afterEach, expect, test } from "vitest";
import { cleanUp, Sites, until } from "../support/processes.js";

afterEach(cleanUp);

test("locate follows a message from any node, by its id or its key", async () => {
  const sites = await Sites.create("s1 - r1 - hq");
  await sites.start("s1", "r1", "hq");
  await sites.json("-n r1 link pause hq");
  const { id } = await sites.json("-n s1 send sales@hq x --idempotency-key sale-1");
  await until(async () => (await sites.depth("to_r1@s1")) === 0);
  await until(async () => (await sites.run(`-n hq locate ${id}`)).status === 0);
  const { stdout } = await sites.run(`-n hq locate ${id}`);
  expect(stdout).toContain(`${id} is in to_hq@r1. The link to hq is paused.`);
  expect(stdout).toMatch(/Z +s1 +forwarded to r1\n.*Z +r1 +queued in to_hq@r1, for sales@hq\n$/);

  await sites.json("-n r1 link resume hq");
  await sites.run("-n hq receive sales");
  await until(async () => (await sites.depth("to_hq@r1")) === 0);
  const located = await sites.json("-n hq locate --idempotency-key sale-1 --at s1");
  expect(located).toMatchObject({ id, now: [], forgotten: [], unanswered: [] });
  expect(located.events.at(-1)).toMatchObject({ node: "hq", event: "consumed", queue: "sales@hq" });

  const unknown = id.replace(/1$/, "2");
  expect((await sites.run(`-n hq locate ${unknown}`)).stderr).toContain(`No logbook has ${unknown}. Check`);
  expect(await sites.run("-n hq locate sale-1")).toMatchObject({ status: 2 });
  await sites.kill("s1");
  expect((await sites.run(`-n hq locate ${id}`)).lines.slice(0, 2)).toEqual([
    `${id}: consumed at sales@hq.`,
    expect.stringContaining("No answer from s1."),
  ]);
  expect(await sites.run(`-n hq locate ${unknown}`)).toMatchObject({ status: 5 });
});
