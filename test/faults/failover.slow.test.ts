import { afterAll, test } from "vitest";
import { cleanUp, until } from "../support/processes.js";
import { Field } from "./field.js";

afterAll(cleanUp);

test("a diamond loses its primary line and then a node, under load both ways", async (context) => {
  const { expect } = context;
  const field = await Field.create(context, "s1 - r1 - hq, hq - r2 - s1", ({ nodes, links }) => {
    for (const link of links) Object.assign(link, { failover_after: "1s", backup: link.from === "r2" });
    // Order is checked too, and only these keep it when the route changes.
    nodes.hq!.queues = { q0: { order: "strict" } };
    nodes.s1!.queues = { q1: { order: "strict" } };
  });
  const { sites } = field;
  await sites.start(...field.names);
  const both = [field.traffic("s1", "hq"), field.traffic("hq", "s1")];
  const untilFailedOver = (failedOver: boolean) =>
    until(async () => (await field.link("s1", "r1"))?.failedOver === failedOver);
  const untilMoreArrive = async () => {
    const accepted = both.map((traffic) => traffic.accepted.size);
    await until(() => both.every((traffic, index) => traffic.arrived.size > accepted[index]! + 100));
  };
  await Promise.all(both.map((traffic) => traffic.stream()));
  await untilMoreArrive();

  field.line("s1").blackhole();
  await untilFailedOver(true);
  await untilMoreArrive();
  const { stdout } = await sites.run("--node s1 link list");
  expect(stdout).toMatch(/^r1 +down .* Failed over\./m);
  expect(stdout).toMatch(/^r2 \(backup\) +up/m);
  await field.line("s1").heal();
  await untilFailedOver(false);
  await untilMoreArrive();

  await sites.kill("r1");
  await untilFailedOver(true);
  await until(async () => (await field.depth("s1", "transmit")) === 0);
  await sites.start("r1");
  await untilFailedOver(false);
  await untilMoreArrive();
  await field.audit();
}, 120_000);
