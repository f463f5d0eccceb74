import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, test } from "vitest";
import { cleanUp, freePorts, hopmq, Sites, tempDirectory } from "../support/processes.js";

afterAll(cleanUp);

describe.concurrent("with no node running", () => {
  test("init writes a topology that passes the check, and never overwrites", async ({ expect }) => {
    const cwd = tempDirectory();
    expect(await hopmq("init", { cwd })).toMatchObject({ status: 0 });
    expect((await hopmq("topology check", { cwd })).stdout).toContain("3 nodes, 2 links");

    writeFileSync(join(cwd, "hopmq.yaml"), "mine");
    expect(await hopmq("init", { cwd })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("exists already"),
    });
    expect(readFileSync(join(cwd, "hopmq.yaml"), "utf8")).toBe("mine");
  });

  test("every mistake in a topology is reported at once, with its place and remedy", async ({ expect }) => {
    const cwd = tempDirectory();
    const text = [
      "network: shops",
      "nodes:",
      "  hq: { address: 127.0.0.1:7400, max_dsk: 1GiB }",
      "  r1: { address: 127.0.0.1:7410 }",
      "  r1: { address: 127.0.0.1:7420 }",
      "links:",
      "  - { from: r1, to: hqq }",
    ];
    writeFileSync(join(cwd, "shops.yaml"), text.join("\n"));
    const { status, stderr } = await hopmq("topology check", { cwd, env: { HOPMQ_TOPOLOGY: "shops.yaml" } });
    expect(status).toBe(2);
    expect(stderr).toMatch(/^shops\.yaml:3:34: .*Did you mean max_disk\?/m);
    expect(stderr).toMatch(/^shops\.yaml:5:3: .*r1/m);
    expect(stderr).toMatch(/^shops\.yaml:7:21: .*Did you mean hq\?/m);
  });

  test("a topology with no way back fails the check, and is not served", async ({ expect }) => {
    const sites = await Sites.create("s1 - r1 - hq", ({ nodes }) => (nodes.r1!.routes = { s1: "hq" }));
    const checked = await sites.run("topology check --json");
    expect(JSON.parse(checked.stdout)).toMatchObject({
      ok: false,
      problems: expect.arrayContaining([
        {
          file: "hopmq.yaml",
          line: expect.any(Number),
          column: expect.any(Number),
          message: expect.stringContaining("s1"),
          remedy: expect.any(String),
        },
      ]),
    });
    expect(await sites.run("serve hq")).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/^hopmq\.yaml:\d+:\d+: /),
    });
  });

  test("routes are explained in tables that line up in any script", async ({ expect }) => {
    const sites = await Sites.create("東京 - r1 - hq");
    expect((await sites.run("route sales@hq --from 東京")).lines).toEqual([
      "NODE  QUEUE       NEXT  REASON",
      "東京  to_r1@東京  r1    cheapest path, cost 2",
      "r1    to_hq@r1    hq    direct link",
      "hq    sales@hq    -     local queue",
    ]);
    expect(await sites.json("topology routes hq")).toMatchObject([
      { destination: "r1", via: "r1", cost: 1 },
      { destination: "東京", via: "r1", cost: 2 },
    ]);
    expect((await sites.run("topology graph")).stdout).toContain("東京");
  });

  test.for([
    ["sned", "Unknown command 'sned'. Did you mean send? See hopmq --help."],
    ["topology check now", "Too many arguments"],
    ["send orders x --priority 10", "from 0 to 9"],
    ["send orders x -H till", "Write NAME=VALUE"],
    ["send a@b@c x", "is not an address"],
    ["send orders x --lines", "no BODY argument"],
    ["send orders --file missing.txt", 'Cannot read "missing.txt"'],
    ["receive orders --wait soon", "is not a duration"],
    ["-n hqq queue ls", "Did you mean hq?"],
  ])("hopmq %s is bad usage", async ([args, complaint], { expect }) => {
    const sites = await Sites.create("r1 - hq");
    const { status, stdout, stderr } = await sites.run(args!, { env: { HOPMQ_NODE: sites.address("hq") } });
    expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
    expect(stderr).toMatch(/^hopmq: .*\n$/);
    expect(stderr).toContain(complaint);
  });

  test.for(["send orders x", "receive orders", "link list"])(
    "hopmq %s finds the node unreachable",
    async (args, { expect }) => {
      const address = `127.0.0.1:${(await freePorts(1))[0]}`;
      const { status, stderr } = await hopmq(`--json ${args} -n ${address}`);
      expect(status).toBe(5);
      expect(JSON.parse(stderr)).toEqual({
        code: "UNREACHABLE",
        message: expect.stringContaining(address),
        retryable: true,
      });
    },
  );

  test("a closed pipe ends a command quietly", async ({ expect }) => {
    const run = (await Sites.create("r1 - hq")).begin("topology graph");
    run.child.stdout.destroy();
    expect(await run.ended).toMatchObject({ status: 0, stderr: "" });
  });
});
