import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:http2";
import { join } from "node:path";
import { afterAll, describe, test } from "vitest";
import { cleanUp, Sites, until } from "../support/processes.js";

afterAll(cleanUp);

describe.concurrent("running nodes", () => {
  test("a port or a directory that is not the node's own is refused, and nothing is lost", async ({
    expect,
  }) => {
    const sites = await Sites.create("mq1 - mq2");
    const refusal = async (args: string) => {
      const { status, stderr } = await sites.run(`${args} --json --log-level silent`);
      expect(status).toBe(1);
      return JSON.parse(stderr);
    };
    await sites.start("mq1");
    await sites.run("-n mq1 send orders kept");
    expect(await refusal("serve mq1 --data elsewhere")).toMatchObject({
      code: "PORT_IN_USE",
      message: expect.stringContaining(sites.address("mq1")),
    });
    expect(await refusal("serve mq2 --data data/mq1")).toMatchObject({ code: "STORE_LOCKED" });

    await sites.stop("mq1");
    const foreign = await refusal("serve mq2 --data data/mq1");
    expect(foreign).toMatchObject({ code: "STORE_FOREIGN", message: expect.stringContaining("mq2") });
    expect(foreign.message.replaceAll("data/mq1", "")).toContain("mq1");
    expect(await sites.json("store verify mq1")).toMatchObject({ node: "mq1", messages: 1, damage: [] });
  });

  test("store verify fails on a damaged store", async ({ expect }) => {
    const sites = await Sites.create("mq1");
    await sites.start("mq1");
    await sites.run("-n mq1 send orders precious");
    await sites.stop("mq1");
    const directory = join(sites.directory, "data", "mq1");
    for (const entry of readdirSync(directory, { recursive: true, withFileTypes: true })) {
      const file = join(entry.parentPath, entry.name);
      if (entry.isFile())
        writeFileSync(file, readFileSync(file, "latin1").replace("precious", "preciouz"), "latin1");
    }
    expect(await sites.run("store verify mq1")).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/damage/i),
    });
  });

  test("a node of another network is refused, naming both, and a malformed frame costs only its stream", async ({
    expect,
  }) => {
    const theirs = await Sites.create("mq1 - mq2", (topology) => (topology.network = "theirs"));
    const ours = await Sites.create("mq1 - mq2", (topology) => {
      topology.network = "ours";
      topology.nodes.mq2 = theirs.topology.nodes.mq2!;
    });
    await theirs.start("mq2");
    await ours.start("mq1");
    const link = await until(async () =>
      (await ours.json("-n mq1 link list")).find(({ reason }) => reason.includes("theirs")),
    );
    expect(link).toMatchObject({ state: "down", reason: expect.stringContaining("ours") });

    const session = connect(`http://${ours.address("mq1")}`);
    const stream = session.request({
      ":method": "POST",
      ":path": "/hopmq.v1.MessagingService/Send",
      "content-type": "application/grpc",
      te: "trailers",
    });
    stream.write(Buffer.of(0, 0, 0, 0, 2, 0xff, 0xff));
    const status = await new Promise((resolve) => {
      for (const event of ["response", "trailers"])
        stream.resume().on(event, (headers) => "grpc-status" in headers && resolve(headers["grpc-status"]));
    });
    session.destroy();
    expect(status).not.toBe("0");
    expect((await ours.run("-n mq1 send orders x")).status).toBe(0);
  });

  test("up runs another place's topology on loopback, where names find its nodes", async ({ expect }) => {
    const sites = await Sites.create("till - hq", ({ nodes }) => {
      nodes.till = {};
      nodes.hq = { address: "hq.invalid:7400", listen: nodes.hq!.address };
    });
    const up = sites.begin("up --data trial");
    await until(() => up.stdout.includes("Ctrl-C"));
    expect(up.stdout).toMatch(/^hq +127\.0\.0\.1:\d+ +trial.hq +hq\.invalid:7400$/m);

    expect(up.log.filter(({ level }) => level !== "info")).toEqual([]);

    await sites.run("-n hq send prices@till tea");
    expect((await sites.run("-n till receive prices")).stdout).toBe("tea\n");
    expect((await up.signal("SIGINT")).status).toBe(0);
    expect(existsSync(join(sites.directory, ".hopmq-up"))).toBe(false);
  });
});
