import { afterAll, expect, test } from "vitest";
import { cleanUp, Sites, until } from "../support/processes.js";

afterAll(cleanUp);

test("a log crosses three sites, once and in order, although the middle is down and the sender is killed", async () => {
  const log = Array.from({ length: 20_000 }, (_, line) => `${line} till ${line % 7} sold 茶\n`).join("");
  const sites = await Sites.create("mq1 - mq2 - mq3");
  await sites.start("mq1", "mq3");

  const sent = await sites.run("-n mq1 send orders@mq3 --lines", { input: log });
  expect(sent).toMatchObject({ status: 0, stderr: "" });
  expect(sent.stdout).toMatch(/^Accepted 20,000 lines .* for orders@mq3 in .*\n$/);
  expect((await sites.run("-n mq1 queue list")).stdout).toMatch(/^to_mq2@mq1 +transmit +20,000 /m);

  await sites.kill("mq1");
  await sites.start("mq1", "mq2");
  const receiver = sites.begin("-n mq3 receive orders --follow");
  await until(() => receiver.stdout.length >= log.length);
  expect(receiver.stdout === log).toBe(true);

  // The receiver rides through a restart of its node.
  await until(async () => (await sites.depth("orders@mq3")) === 0);
  await sites.kill("mq3");
  await sites.start("mq3");
  await sites.run("-n mq1 send orders@mq3 last");
  await until(() => receiver.stdout.endsWith("last\n"));
  expect(await receiver.signal("SIGINT")).toMatchObject({ status: 0 });
  expect(receiver.stdout === `${log}last\n`).toBe(true);

  await sites.run("-n mq3 send receipts@mq1 thanks");
  expect(await sites.json("-n mq1 receive receipts")).toMatchObject({
    body: "thanks",
    path: ["mq3", "mq2", "mq1"],
  });

  const stopped = await Promise.all(["mq1", "mq2", "mq3"].map((name) => sites.stop(name)));
  expect(stopped.map(({ status }) => status)).toEqual([0, 0, 0]);
  const records = stopped[1]!.stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(records[0]).toMatchObject({ node: "mq2", level: "info", msg: expect.any(String) });
  expect(records.length).toBeLessThan(30);
});
