import { spawnSync } from "node:child_process";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { cleanUp, hopmq, MAIN, Sites } from "../support/processes.js";

afterAll(cleanUp);

let sites: Sites;

beforeAll(async () => {
  sites = await Sites.create("mq1", ({ nodes }) => (nodes.mq1!.max_disk = "1MiB"));
  await sites.start("mq1");
});

test("status says how full a node is", async () => {
  await sites.run("-n mq1 send scans", { input: Buffer.alloc(512 * 1024, 0xff) });
  expect((await sites.run("-n mq1 status")).stdout).toMatch(
    / of 1 MiB, 50% full\nUndelivered +none\nDamage +none found\n$/,
  );
  expect(await sites.json("-n mq1 status")).toMatchObject({
    node: "mq1",
    capacityBytes: 2 ** 20,
    damage: [],
  });
  expect((await sites.run("-n mq1 queue peek scans")).stdout).toMatch(/512 KiB +\(not text\)\n$/);
});

test("a short command loads none of the libraries that it does not use", async () => {
  const env = { NODE_DEBUG: "esm" };
  const { stderr } = await hopmq(`-n ${sites.address("mq1")} queue list`, { env });
  const loaded = ["@grpc", "level", "pino", "yaml", "zod"].filter((name) =>
    stderr.includes(`node_modules/${name}/`),
  );
  expect(loaded).toEqual(["@grpc"]);
});

describe.runIf(spawnSync("script", ["-qec", "true", "/dev/null"]).status === 0)("on a terminal", () => {
  function onTerminal(args: string, input = "") {
    const command = `"${process.execPath}" "${MAIN}" -n ${sites.address("mq1")} ${args}`;
    const env = { ...process.env, TERM: "xterm", NO_COLOR: "" };
    return spawnSync("script", ["-qec", command, "/dev/null"], { input, env, encoding: "utf8" });
  }

  test("a body cannot take over the screen", async () => {
    await sites.run("-n mq1 send notes", { input: "\x1b[2Jgone" });
    const { stdout } = onTerminal("receive notes");
    expect(stdout).toContain("gone");
    expect(stdout).not.toContain("\x1b[2J");
  });

  test("purging asks first, and only a yes will do", async () => {
    await sites.run("-n mq1 send orders tea");
    expect(onTerminal("queue purge orders", "\n")).toMatchObject({
      status: 4,
      stdout: expect.stringContaining("This will remove 1 message from orders@mq1. Go ahead?"),
    });
    expect(onTerminal("queue purge orders", "y\n").stdout).toContain("Removed 1 message");
  });
});
