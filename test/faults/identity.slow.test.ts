import { cpSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, test } from "vitest";
import { cleanUp, freePorts, until } from "../support/processes.js";
import { Field } from "./field.js";
import { bothEndsSay } from "./mayhem.js";

afterAll(cleanUp);

describe.concurrent("wipes, restores and clones", () => {
  test("any node can be wiped, and there is nothing to reset", async (context) => {
    const field = await Field.create(context, "s1 - r1 - hq");
    const { sites } = field;
    await sites.start(...field.names);
    const traffic = field.traffic("s1", "hq");
    await traffic.consume();
    await traffic.send(1000);
    for (const name of ["s1", "hq", "r1"]) {
      await field.drained();
      await sites.kill(name);
      rmSync(sites.data(name), { recursive: true });
      await sites.start(name);
      await traffic.send(10);
    }
    await field.audit();
    context.expect(traffic.arrived.size).toBe(1030);
  });

  test.for(["s1", "r1"])(
    "what a restored copy of %s sends again does not arrive twice",
    async (name, context) => {
      const field = await Field.create(context, "s1 - r1 - hq");
      const { sites } = field;
      const backup = join(sites.directory, "backup");
      await field.line(name).cut();
      await sites.start(...field.names);
      const traffic = field.traffic("s1", "hq");
      await traffic.consume();
      await traffic.send(1000);
      await until(async () => (await field.depth(name)) === 1000);
      await sites.stop(name);
      cpSync(sites.data(name), backup, { recursive: true });

      await field.line(name).heal();
      await sites.start(name);
      await traffic.send(100);
      await field.drained();
      await sites.stop(name);
      await field.line(name).cut();
      rmSync(sites.data(name), { recursive: true });
      renameSync(backup, sites.data(name));
      await sites.start(name);
      context.expect(await field.depth(name)).toBe(1000);

      await field.line(name).heal();
      await traffic.send(100);
      await field.audit();
      context.expect(traffic.arrived.size).toBe(1200);
    },
  );

  test("a clone is held off with a clear error, and keeps its messages until it is alone", async (context) => {
    const { expect } = context;
    const field = await Field.create(context, "s1 - hq", ({ links }) => (links[0]!.heartbeat = "10s"));
    const { sites } = field;
    await sites.start("s1");
    const original = field.traffic("s1", "hq");
    await original.send(500);
    await sites.stop("s1");
    cpSync(sites.data("s1"), sites.data("clone"), { recursive: true });
    await sites.start("s1", "hq");
    await bothEndsSay(field, "s1", "hq", "up");

    const address = `127.0.0.1:${(await freePorts(1))[0]}`;
    const nodes = { ...sites.topology.nodes, s1: { address } };
    writeFileSync(join(sites.directory, "clone.json"), JSON.stringify({ ...sites.topology, nodes }));
    const clone = sites.begin("serve s1 --topology clone.json --data data/clone");
    for (const node of [clone, sites.node("hq")])
      await until(() => node.log.some(({ msg }) => msg.includes("Two nodes call themselves s1")));
    await field.traffic(address, "hq").send(50);
    await original.send(500);
    await until(async () => (await field.depth("hq")) === 1000);
    expect(await sites.json(`-n ${address} queue list`)).toContainEqual(
      expect.objectContaining({ name: "to_hq@s1", depth: 550 }),
    );
    expect(sites.node("s1").log.filter(({ state }) => state === "up")).toHaveLength(1);

    await sites.stop("s1");
    await until(async () => (await field.depth("hq")) === 1050);
    await clone.signal("SIGTERM");
    await sites.start("s1");
    await field.audit();
  });
});
